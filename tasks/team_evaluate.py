"""Scoring a team's models. Each is measured beside untrained partners, before and after."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from components.common.interrupt import Interrupt, Interrupted
from components.common.seeds import EVALUATION_SEED
from components.evaluation import banks
from components.evaluation.statistics import score
from components.io.files import write_json
from components.models.allocator import release_memory
from components.types import Artifact
from tasks.config import verdict_settings
from tasks.judge import hearing
from tasks.runtime.fingerprints import section_digest
from tasks.runtime.stage import stage
from tasks.swarm_config import PATIENT, SwarmConfig
from tasks.swarm_run import make_server
from tasks.team_run import Driver, TeamRun

METRIC = "reward"

_AT_ONCE = 64  # Problems. Each holds a few sockets.

Model = tuple[Artifact, Path]


def score_team(
    run: TeamRun, bases: dict[str, Model], trained: dict[str, Model], bank: Artifact
) -> dict[str, dict[str, Artifact]]:
    """For each learner, the lineups that it is scored in: `base`, `trained` alone, and `team`."""

    def lineup(changed: dict[str, Model]) -> Artifact:
        models = bases | changed
        digests = {role: artifact.digest for role, (artifact, _) in models.items()}
        scores = score_lineup(run, digests=digests, models=models, bank=bank)
        release_memory()
        return scores

    base, team = lineup({}), lineup(trained)
    return {
        role: {"base": base, "trained": lineup({role: model}), "team": team}
        for role, model in trained.items()
    }


def _reads(run: TeamRun) -> list[Any]:
    config = run.config
    playing = {role: server.play_settings() for role, server in config.servers.items()}
    return [
        verdict_settings(config.env),
        section_digest(config.env),
        config.shares,
        config.evaluation.temperature,
        playing,
    ]


@stage(
    "evaluation", code=["tasks.team_evaluate", "tasks.swarm_run"], reads=_reads, unkeyed=["models"]
)
def score_lineup(
    run: TeamRun, digests: dict[str, str], models: dict[str, Model], bank: Artifact
) -> Artifact:
    config, problems = run.config, banks.read_bank(run.store.path(bank))
    with ExitStack() as stack:
        urls = {
            role: stack.enter_context(_frozen(config.servers[role], folder))
            for role, (_, folder) in models.items()
        }
        driver, temperature = (
            Driver(run.workflow, urls, config.shares),
            config.evaluation.temperature,
        )
        rewards, heard = [], hearing(run)
        for at in range(0, len(problems), _AT_ONCE):
            some = problems[at : at + _AT_ONCE]
            rewards += run.interrupt.run(driver.play(some, 1, EVALUATION_SEED, heard, temperature))
    outcomes: dict[str, list[Any]] = {
        role: [
            [p.id, r[role]] for p, r in zip(problems, rewards, strict=True) if r[role] is not None
        ]
        for role in urls
    }
    scores = {role: score(METRIC, [row[1] for row in rows]) for role, rows in outcomes.items()}
    content = {"metric": METRIC, "roles": outcomes}
    parents = [*(artifact for artifact, _ in models.values()), bank]
    return run.store.put(
        "scores", parents, lambda to: write_json(to / "scores.json", content), {"scores": scores}
    )


@contextmanager
def _frozen(config: SwarmConfig, folder: Path) -> Iterator[str]:
    """The URL of a server of this model, in this process."""
    from components.models.loading import load_tokenizer
    from components.models.policy import Policy
    from tasks.player import Player

    policy, tokenizer = (
        Policy.load_frozen(folder, config.model),
        load_tokenizer(folder, config.model),
    )
    player = Player(policy, tokenizer, config.sampler, None, config.agent, done := Interrupt())
    server = make_server(
        config.model_copy(update={"host": "127.0.0.1", "port": 0, "swarm": PATIENT})
    )

    collecting = server.collect(player, 1.0, config.agent.max_new_tokens, 0, groups=None)
    with ThreadPoolExecutor(1) as pool:
        serving = pool.submit(done.run, collecting)
        try:
            yield server.url
        finally:
            done.request()
            fault = serving.exception()
            server.close({})
            if fault and not isinstance(fault, Interrupted):  # Its clients saw only a 503.
                raise fault
