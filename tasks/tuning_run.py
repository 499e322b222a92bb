"""A run that trains on logs, and its steps."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any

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
    from components.learning.trainer import Trainer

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
        from components.learning.trainer import Trainer
        from components.learning.tuner import Tuner
        from components.models.loading import load_base

        player, config = self.load_player(with_server=False, scoring=True), self.config
        tuner = Tuner(
            player.policy,
            player.chat.tokenizer,
            config.train,
            player.packed,
            lambda: load_base(self.base_folder, config.model),
            self._loaded.enter_context(self.store.scratch_folder()),
        )
        return Trainer(player, tuner, holds=self.start.digest)


@contextmanager
def tuning_steps(
    run: TuningRun, trainer: "Trainer", _until: int
) -> Iterator[Callable[[float], Taken]]:
    from datasets import Dataset

    from components.learning.dataset import EXAMPLES, batch_rows

    config = run.config
    dataset: Any = Dataset.from_file(str(run.store.path(run.examples) / EXAMPLES))

    def step(rate_scale: float) -> Taken:
        began, number = time.monotonic(), trainer.progress.step + 1
        rows = batch_rows(len(dataset), config.train.batch_size, config.seed, number)
        batch, rate = dataset.select(rows), rate_scale * run.schedule.rate(number)
        seed = derive_seed(config.seed, number)
        metrics = trainer.learner.update(batch, rate, seed, run.interrupt)
        trainer.progress.add_tuning_step(chain(*batch["seen"]), metrics)
        metrics |= {"train/step": number, "train/batch": len(rows)}
        metrics["seconds/step"] = time.monotonic() - began
        return Taken(metrics, [tuple(ids) for ids in batch["ids"]])

    yield step
