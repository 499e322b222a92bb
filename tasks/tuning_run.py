"""A run that trains on logs, and its steps."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from components.common.seeds import derive_seed
from components.learning.settings import TrainSettings
from components.types import Artifact
from tasks.base import Source
from tasks.curate import find_input
from tasks.logs_config import TuneConfig
from tasks.runtime.fingerprints import code_digest, section_digest
from tasks.train import Taken
from tasks.training_run import RecipeRun

if TYPE_CHECKING:
    from tasks.trainer import Trainer

_FEWEST_CHECKPOINTS = 3


class TuningRun(RecipeRun[TuneConfig]):
    examples: Artifact
    schedule: TrainSettings

    def __init__(
        self,
        config: TuneConfig,
        name: str,
        source: Source,
        scope: str | None = None,
        earlier: "list[TuningRun] | None" = None,
        logs: Artifact | None = None,
    ) -> None:
        """`earlier` are the rounds before this one. With `logs`, it collects none."""
        code = {"train": code_digest("tasks.train", "tasks.training_run", "tasks.tuning_run")}
        super().__init__(config, name, source, scope, code)
        self.earlier, self.logs = earlier or [], logs
        self.files = [] if self.earlier else find_input(config)
        self.judged: Artifact | None = None
        self.identity["input"] = [logs.digest] if logs else [digest for _, digest in self.files]
        self.identity["data_code"] = [section_digest(config.env), section_digest(config.judge)]

    def begin_tuning(self, examples: Artifact) -> None:
        self.examples = examples
        self.schedule = self.config.train.sized(examples.info["counts"]["examples"])
        self.begin_training(self.schedule.steps, examples)
        if not self.env:  # A few logs are soon overfitted, so even a short run needs a choice.
            self.every_steps = min(self.every_steps, -(-self.steps // _FEWEST_CHECKPOINTS))

    def _load(self) -> "Trainer":
        from components.learning.learner import Learner
        from components.learning.losses.dpo import Dpo
        from components.learning.losses.sft import Sft
        from tasks.trainer import Trainer

        player, config = self.load_player(with_server=False, scoring=True), self.config
        train = config.train
        loss = Sft() if train.method == "sft" else Dpo(beta=train.beta, sft_weight=train.sft_weight)
        tuner = Learner(player.policy, train, loss, 1.0, player.packed)
        return Trainer(player, tuner, holds=self.start.digest)


@contextmanager
def tuning_steps(
    run: TuningRun, trainer: "Trainer", _until: int
) -> Iterator[Callable[[float], Taken]]:
    from components.learning.dataset import StoredExamples

    config, stored = run.config, StoredExamples(run.store.path(run.examples))

    def step(rate_scale: float) -> Taken:
        began, number = time.monotonic(), trainer.progress.step + 1
        batch, seen = stored.batch(number, config.train.batch_size, config.seed)
        lr, seed = rate_scale * run.schedule.lr_at(number), derive_seed(config.seed, number)
        metrics = trainer.learner.update([batch], lr, seed, run.interrupt)
        trainer.progress.add_step(metrics, seen, config.guard)
        metrics |= {"train/step": number, "train/batch": len(batch)}
        metrics["seconds/step"] = time.monotonic() - began
        return Taken(metrics, [example.ids for example in batch])

    yield step
