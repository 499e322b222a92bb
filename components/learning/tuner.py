"""SFT and DPO updates, through TRL's trainers.

TRL is given one optimizer step at a time. The order of the data, the rate and the checkpoints
stay ours, so that a run resumes exactly and nothing is pickled.
"""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from torch import Tensor
from transformers import PrinterCallback, TrainerCallback
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer
from trl.trainer.utils import pad

from components.common.errors import NonFiniteError, RollforgeError
from components.common.interrupt import Interrupt
from components.learning.checkpoints import Checkpointed
from components.learning.memory import checkpoint_activations, make_optimizer
from components.learning.packing import fold
from components.learning.scoring import score_targets
from components.learning.settings import TuneSettings
from components.learning.windows import Window
from components.models.loading import trainable
from components.models.policy import Policy

Rows = list[dict[str, Any]]

_REPORTED = {
    "loss": "train/loss",
    "grad_norm": "train/grad_norm",
    "rewards/accuracies": "train/preference_accuracy",
    "rewards/margins": "train/margin",
}


class Tuner(Checkpointed):
    def __init__(
        self,
        policy: Policy,
        tokenizer: Any,
        settings: TuneSettings,
        packed: bool,
        load_reference: Callable[[], Any],
        scratch: Path,
    ) -> None:
        """DPO's reference is the model without its adapter or, if it has none, a second copy."""
        if policy.device.index:
            raise RollforgeError("model.device: TRL trains on cuda:0; set CUDA_VISIBLE_DEVICES")
        self.policy = policy
        self.weights = trainable(policy.model)
        self.optimizer = make_optimizer(self.weights, settings)
        self._settings, self._watcher = settings, _Watcher()
        if settings.checkpoint_activations:
            checkpoint_activations(policy.model)
        shared = {
            "model": policy.model,
            "processing_class": tokenizer,
            "train_dataset": Dataset.from_dict({"rows": [0]}),  # Each step brings its own.
            "callbacks": [self._watcher],
            "optimizers": (self.optimizer, None),
        }
        in_fp32 = {name: weight.data for name, weight in self.weights.items()}
        arguments = _arguments(policy, settings, scratch)
        if settings.method == "sft":
            config = SFTConfig(**arguments, dataset_kwargs={"skip_prepare_dataset": True})
            self._trainer = _FoldedSft(args=config, data_collator=_sft_batch, **shared)
            self._trainer.policy = policy
            self._trainer.tree_nodes = settings.token_budget if packed else 0
        else:
            losses = {"sigmoid": 1.0} | (
                {"sft": settings.sft_weight} if settings.sft_weight else {}
            )
            self._trainer = _MaskedDpo(
                ref_model=None if policy.has_adapter else load_reference(),
                args=DPOConfig(
                    **arguments,
                    beta=settings.beta,
                    loss_type=list(losses),
                    loss_weights=list(losses.values()),
                ),
                data_collator=_dpo_batch,
                **shared,
            )
            if (
                policy.has_adapter
            ):  # TRL copies it as the reference; the base is the same, and free.
                policy.model.delete_adapter("ref")
        for name, weight in self.weights.items():  # On a 4-bit base, TRL rounds them to bf16.
            weight.data = in_fp32[name]
        self._trainer.remove_callback(PrinterCallback)
        # Now, while it has no state that Accelerate would move to the device.
        self._trainer.optimizer = self._trainer.accelerator.prepare(self.optimizer)

    def update(
        self, batch: Dataset, rate: float, seed: int, interrupt: Interrupt
    ) -> dict[str, float]:
        """One optimizer step. An interrupt leaves the weights as they were."""
        trainer, rows = self._trainer, batch.to_list()
        lengths = [len(row["ids"]) + len(row.get("rejected_ids", ())) for row in rows]
        fits = max(1, self._settings.token_budget // max(lengths))
        if self._settings.method == "dpo" and self._settings.sft_weight:
            fits = 1  # TRL takes that term's mean over a pass, so the budget would change it.
        size = max(n for n in range(1, len(rows) + 1) if n <= fits and len(rows) % n == 0)
        # Passes of equal size keep the loss a plain mean, and like lengths waste little padding.
        rows = [rows[at] for at in sorted(range(len(rows)), key=lengths.__getitem__)]
        passes = [rows[at : at + size] for at in range(0, len(rows), size)]
        trainer.train_dataset = Dataset.from_dict({"rows": passes})
        trainer.args.gradient_accumulation_steps = len(passes)
        self._watcher.expect(partial(self._begin, rate, seed), interrupt)
        try:
            trainer.train()
        finally:
            self.policy.model.eval()
        logs = self._watcher.logs
        metrics = {ours: float(logs[name]) for name, ours in _REPORTED.items() if name in logs}
        finite = torch.nn.utils.get_total_norm(self.weights.values()).isfinite()
        if not (finite and all(map(math.isfinite, metrics.values()))):
            raise NonFiniteError("the loss, the gradient or the weights are not finite")
        return metrics | {"train/lr": rate, "tokens/train_raw": sum(lengths)}

    def _begin(self, rate: float, seed: int) -> None:
        torch.manual_seed(seed)  # For dropout.
        for group in self.optimizer.param_groups:
            group["lr"] = rate


def _arguments(policy: Policy, settings: TuneSettings, scratch: Path) -> dict[str, Any]:
    return {
        "output_dir": str(scratch),
        "max_steps": 1,
        "per_device_train_batch_size": 1,  # It cannot change later, so one item is a whole pass.
        "max_length": None,  # TRL would cut at 1,024 tokens.
        "max_grad_norm": settings.max_grad_norm,
        "lr_scheduler_type": "constant",
        "train_sampling_strategy": "sequential",
        "remove_unused_columns": False,
        "use_cpu": policy.device.type == "cpu",
        "bf16": policy.dtype == torch.bfloat16,
        "activation_checkpointing": False,
        "dataloader_pin_memory": False,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }


class _Watcher(TrainerCallback):
    def expect(self, begin: Callable[[], None], interrupt: Interrupt) -> None:
        self._begin, self._interrupt = begin, interrupt
        self.logs: dict[str, Any] = {}

    def on_init_end(self, args: Any, *_: Any, **__: Any) -> None:
        args._n_gpu = min(args.n_gpu, 1)  # With more in sight, TRL refuses to run.

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._begin()

    def on_substep_end(self, *_: Any, **__: Any) -> None:
        self._interrupt.check()

    def on_log(self, *_: Any, logs: dict[str, Any], **__: Any) -> None:
        self.logs |= logs


class _FoldedSft(SFTTrainer):
    """TRL's loss with a weight on each token, on prefix trees, so a shared prompt is paid once."""

    policy: Policy
    tree_nodes: int

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Tensor:
        rows = zip(inputs["input_ids"].tolist(), inputs["weights"].tolist(), strict=True)
        losses = []
        for pack in fold([Window(*row).example() for row in rows], self.tree_nodes):
            logprobs = score_targets(self.policy, pack, temperature=1.0)[0]
            losses.append(-logprobs @ self.policy.tensor(pack.weights, torch.float32))
        return torch.stack(losses).sum() / num_items_in_batch


class _MaskedDpo(DPOTrainer):
    def _prepare_dataset(self, dataset: Dataset, *_: Any) -> Dataset:
        """It is tokenized already. TRL's way would count tools' results as the model's words."""
        return dataset


def _padded(ids: list[list[int]], weights: list[list[float]]) -> tuple[dict[str, Tensor], Tensor]:
    """A row for each sequence, so that none can attend to another."""
    inputs = {
        "input_ids": pad([torch.tensor(row) for row in ids]),
        "attention_mask": pad([torch.ones(len(row), dtype=torch.long) for row in ids]),
    }
    return inputs, pad([torch.tensor(row) for row in weights])


def _sft_batch(items: Rows) -> dict[str, Tensor]:
    rows = items[0]["rows"]
    inputs, weights = _padded([row["ids"] for row in rows], [row["weights"] for row in rows])
    labels = inputs["input_ids"].masked_fill(weights == 0, -100)
    return inputs | {"labels": labels, "weights": weights}


def _dpo_batch(items: Rows) -> dict[str, Tensor]:
    rows = items[0]["rows"]
    ids, weights = (
        [row[side + name] for side in ("", "rejected_") for row in rows]
        for name in ("ids", "weights")
    )
    inputs, padded = _padded(ids, weights)
    return inputs | {"completion_mask": (padded > 0).long()}
