"""A training run: its place among earlier runs, and the trainer that stays in memory."""

import gc
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from components.common.errors import RollforgeError
from components.common.targets import build
from components.io.files import json_digest
from components.models.allocator import release_memory
from components.types import Artifact
from tasks.base import Source, prepare_base
from tasks.config import RecipeConfig, TrainConfig
from tasks.runtime.fingerprints import code_digest, library_versions, section_digest
from tasks.runtime.run import Run

if TYPE_CHECKING:
    from components.models.policy import Policy
    from components.sampling.loaded import Engine
    from components.sampling.vllm.engine import VllmEngine
    from tasks.player import Player
    from tasks.trainer import Trainer

_ONLINE_CODE = [f"tasks.{m}" for m in ("online", "overlap", "rollout", "shards", "judge", "filter")]
_CHANGES = {"code": "the code", "libraries": "a library's version", "base": "the base model"}


class MissingCheckpoint(RollforgeError):
    def __init__(self, checkpoint: Artifact) -> None:
        super().__init__(f"the checkpoint of step {checkpoint.info['step']} is missing or damaged")
        self.checkpoint = checkpoint


def online_code(config: TrainConfig) -> dict[str, str]:
    sections = ("env", "judge", "advantage", "filter")
    code = {name: section_digest(getattr(config, name)) for name in sections}
    code["train"] = code_digest("tasks.train", "tasks.training_run", *_ONLINE_CODE)
    return code


def what_changed(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    return [name for key, name in _CHANGES.items() if before[key] != now[key]]


Recipe = TypeVar("Recipe", bound=RecipeConfig)


class RecipeRun(Run[Recipe], ABC):
    base: Artifact
    base_folder: Path
    start: Artifact  # Stands for the base as step 0, and has no weights of its own.
    steps: int

    def __init__(
        self, config: Recipe, name: str, source: Source, scope: str | None, code: dict[str, str]
    ) -> None:
        # All that decides the weights at a given step.
        self.fingerprint: dict[str, Any] = {
            "settings": json_digest(config.training_settings()),
            "code": code,
            "libraries": library_versions(),
            "base": source.identity,
        }
        super().__init__(config, name, self.fingerprint | {"scope": scope})
        self.cache_scope = scope
        self.registers = scope is None  # A rehearsal's model, or a replay's, is not a new one.
        self.source = source
        self.env: Any = config.env and build(config.env)
        self.results: list[Artifact] = []  # Its proxy score, model and receipt, once it has them.
        self.inherited: list[Artifact] = []  # Another run's checkpoints, to carry on from.
        self.on_step: list[Callable[[int, dict[str, float]], None]] = []
        self.every_steps = config.checkpoints.every_steps
        self.seconds_per_problem: float | None = None  # Of the latest proxy evaluation.
        self._trainer: Trainer | None = None
        self._loaded = ExitStack()  # What lasts as long as the trainer.

    @contextmanager
    def opened(self) -> Iterator[None]:
        with super().opened():
            try:
                yield
            finally:
                self.unload()

    def prepare(self) -> None:
        self.base, self.base_folder = prepare_base(self, self.source)

    def begin_training(self, steps: int, *data: Artifact) -> None:
        start = self.fingerprint | {"scope": self.cache_scope, "step": 0}
        self.start, self.steps = self.store.put_json("start", [self.base, *data], start), steps
        self.track(self.start)

    def trainer_at(self, checkpoint: Artifact) -> "Trainer":
        """Loads the model on first use, and the checkpoint unless it is the one in memory."""
        if self._trainer is not None and self._trainer.holds == checkpoint.digest:
            return self._trainer
        folder = self.weights_of(checkpoint)
        if folder is None:
            self.unload()
        trainer = self._trainer = self._trainer or self._load()
        gc.freeze()  # Or a tenth of a small model's step goes on scanning the libraries' objects.
        if folder is not None:
            trainer.restore(folder, checkpoint.digest)
        return trainer

    def weights_of(self, checkpoint: Artifact) -> Path | None:
        if checkpoint.kind == "start":
            return None
        if not self.store.is_whole(checkpoint):
            raise MissingCheckpoint(checkpoint)
        return self.store.path(checkpoint)

    def unload(self) -> None:
        self._loaded.close()
        if self._trainer is not None:
            self._trainer = None
            gc.unfreeze()
            release_memory()

    def load_player(self, with_server: bool, scoring: bool = False) -> "Player":
        """The base with a fresh adapter. A vLLM server lasts until `unload`."""
        from components.models.loading import load_tokenizer
        from components.models.policy import Policy
        from tasks.player import Player

        self.unload()  # Whatever a failed load left running.
        c, folder = self.config, self.base_folder
        policy, tokenizer = Policy.load(folder, c.model, c.seed), load_tokenizer(folder, c.model)
        server = self._vllm(policy, tokenizer) if with_server and c.sampler.name == "vllm" else None
        env = self.env.for_scoring() if scoring and self.env else self.env
        return Player(policy, tokenizer, c.sampler, env, c.agent, self.interrupt, server)

    @abstractmethod
    def _load(self) -> "Trainer": ...

    def _check_server(self, engine: "VllmEngine") -> None:
        """Before it starts."""

    def _vllm(self, policy: "Policy", tokenizer: Any) -> "Engine":
        from components.models.loading import load_plain_base
        from components.sampling.vllm.engine import VllmEngine

        c, base = self.config, self.base_folder
        scratch = self._loaded.enter_context(self.store.scratch_folder())
        if c.model.four_bit:  # The server must round as the learner does.
            base = scratch / "base"
            load_plain_base(self.base_folder, c.model).save_pretrained(base)
            tokenizer.save_pretrained(base)
        probe = tuple(tokenizer.encode("The first thing that a server is asked to score."))
        engine = VllmEngine(policy, c.sampler, base, probe, scratch, self.folder.path)
        self._loaded.callback(engine.close)
        self._check_server(engine)
        self.interrupt.run(engine.start())  # Now, so that its time is not taken for a step's.
        return engine


class TrainingRun(RecipeRun[TrainConfig]):
    """One that learns from its own rollouts."""

    def __init__(self, config: TrainConfig, name: str, source: Source, scope: str | None) -> None:
        super().__init__(config, name, source, scope, online_code(config))
        self.rehearsing: TrainConfig | None = None  # The full config, if this is its short form.

    def _load(self) -> "Trainer":
        from components.learning.distributed import DistributedLearner
        from components.learning.learner import Learner
        from components.learning.worker import LearnerPlan
        from tasks.trainer import Trainer

        c, player = self.config, self.load_player(with_server=True)
        arguments = c.train, c.loss, c.rollout.temperature, player.packed, not player.served
        learner: Learner | DistributedLearner
        if c.learner.processes == 1:
            learner = Learner(player.policy, *arguments)
        else:
            plan = LearnerPlan(self.base_folder, c.model, c.seed, c.learner, arguments)
            scratch = self._loaded.enter_context(self.store.scratch_folder())
            learner = DistributedLearner(
                player.policy, plan, scratch, self.folder.path, self.interrupt
            )
            self._loaded.callback(learner.close)
        return Trainer(player, learner, holds=self.start.digest)

    def _check_server(self, engine: "VllmEngine") -> None:
        if engine.sleeps and self.config.rollout.max_staleness:
            raise RollforgeError(
                "rollout.max_staleness: vLLM would sleep while the learner has the GPU. Give it "
                "another with sampler.gpus=[1], or set sampler.sleep=false if both fit on one"
            )
