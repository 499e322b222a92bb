"""A run whose episodes are played by clients, through a swarm server."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from components.swarm.pool import Pool
from components.swarm.server import SwarmServer
from tasks.base import Source
from tasks.online import online_step
from tasks.swarm_config import SwarmConfig
from tasks.train import NoMoreSteps, Taken
from tasks.training_run import TrainingRun

if TYPE_CHECKING:
    from tasks.player import Played, Player
    from tasks.trainer import Trainer


def make_server(config: SwarmConfig) -> SwarmServer:
    name = config.role or config.model.path or "tiny"
    pool = Pool(config.swarm, name, *config.full_batch(step=1))
    return SwarmServer(pool, config.host, config.port)


class SwarmRun(TrainingRun):
    config: SwarmConfig

    def __init__(self, config: SwarmConfig, name: str, source: Source, server: SwarmServer) -> None:
        # No setting says what its clients do, so runs that were named apart share no work.
        scope = f"swarm {config.team or config.run.name} {config.role}"
        super().__init__(config, name, source, scope)
        self.server = server

    def serve(self, player: "Player", version: int, groups: int | None) -> "Played":
        """Until a batch of `groups` is full or, with none, until a client asks for a stop."""
        temperature, limit = self.config.rollout.temperature, self.config.agent.max_new_tokens
        return self.interrupt.run(self.server.collect(player, temperature, limit, version, groups))


class ClientRollouts:
    def __init__(self, run: SwarmRun, player: "Player") -> None:
        self._run, self._player = run, player

    def take(self, step: int) -> "Played":
        """After a stop, what was accepted makes one last step, however little it is."""
        played = self._run.serve(self._player, step - 1, self._run.config.full_batch(step)[0])
        if not played[0]:
            raise NoMoreSteps
        return played


@contextmanager
def swarm_steps(
    run: SwarmRun, trainer: "Trainer", _until: int
) -> Iterator[Callable[[float], Taken]]:
    yield partial(online_step, run, trainer, ClientRollouts(run, trainer.player))
