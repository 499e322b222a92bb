"""One process of a learner of several: its share of each batch, under DDP or FSDP."""

import os
import signal
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import gather_object
from safetensors import SafetensorError
from torch import Tensor
from torch.distributed import FileStore, init_process_group
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from transformers.modeling_layers import GradientCheckpointingLayer

from components.common.errors import RollforgeError
from components.common.interrupt import Interrupt, Interrupted
from components.learning.checkpoints import save_weights
from components.learning.examples import Example
from components.learning.learner import Learner
from components.learning.packing import Pack, fold
from components.learning.settings import LearnerSettings
from components.models.policy import Policy
from components.models.settings import ModelSettings

# The run notices a process that has died. This is only for one that is slow, on a CPU.
_PATIENCE = timedelta(hours=6)


@dataclass(frozen=True)
class Plan:
    """All that each process needs to build its learner."""

    base: Path
    model: ModelSettings
    seed: int
    settings: LearnerSettings
    arguments: tuple[Any, ...]  # Of a `Learner`, after the policy.


class Rank(Learner):
    """Every process is given the whole batch, folds it alike, and takes its share of the trees.

    A token's weight is set over the whole batch, so the update is the sum of the shares, however
    unequal they are.
    """

    def __init__(self, accelerator: Accelerator, sharded: bool, policy: Policy, *rest: Any) -> None:
        self._accelerator, self._sharded = accelerator, sharded
        self._wrappers: dict[Policy, Any] = {}
        super().__init__(policy, *rest)

    def _distribute(self) -> None:
        if self._sharded:
            for policy in filter(None, (self.policy, self._frozen)):
                self._wrappers[policy] = _shard(policy, self._accelerator.num_processes)
        else:
            self._wrappers[self.policy] = self._accelerator.prepare(_Around(self.policy.model))

    def _fold(self, examples: Sequence[Example]) -> list[Pack]:
        """As many trees for each process, since every pass of FSDP's needs them all."""
        count, packs = self._accelerator.num_processes, super()._fold(examples)
        if len(packs) < count:
            share = -(-sum(len(pack.tree) for pack in packs) // count)
            packs = list(fold(examples, min(self._budget, share)))
        packs.sort(key=lambda pack: -len(pack.tree))  # So that those of one pass take as long.
        packs += [_Idle() for _ in range(-len(packs) % count)]
        return packs[self._accelerator.process_index :: count]

    def _scores(self, policy: Policy, pack: Pack) -> tuple[Tensor, Tensor]:
        score = partial(super()._scores, policy, pack)
        if not (self._sharded or torch.is_grad_enabled()):
            return score()
        scores: tuple[Tensor, Tensor] = self._wrappers[policy](score)
        for tensor in scores if torch.is_grad_enabled() else ():
            # Both DDP and FSDP take the mean of the processes' gradients.
            tensor.register_hook(lambda gradient: gradient * self._accelerator.num_processes)
        return scores

    def _check(self, interrupt: Interrupt) -> None:
        """All stop together, or none does."""
        if self._accelerator.reduce(self.policy.tensor([interrupt.received is not None]), "sum"):
            raise Interrupted(interrupt.received or signal.SIGTERM)

    def _accumulate(self, packs: Sequence[Pack], interrupt: Interrupt) -> dict[str, float]:
        self.optimizer.zero_grad()
        own: Counter[str] = Counter()
        for pack in packs:
            self._check(interrupt)
            # FSDP sums after every pass, or it would hold whole gradients.
            waits = not self._sharded and pack is not packs[-1]
            with self._accelerator.no_sync(self._wrappers[self.policy]) if waits else nullcontext():
                sums = self._backward(pack)
            own.update({} if isinstance(pack, _Idle) else sums)
        shares = gather_object([own])
        return {name: sum(share[name] for share in shares) for name in shares[0]}


class _Idle(Pack):
    """A pass that adds nothing to the gradient."""

    def __init__(self) -> None:
        super().__init__()
        self.add((0,), [Example((0, 0), [1], [0.0], [0.0], [0.0], [None])])


class _Around(torch.nn.Module):
    """What DDP and FSDP wrap. They must see the output head run, and a policy runs it apart."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, score: Callable[[], tuple[Tensor, Tensor]]) -> tuple[Tensor, ...]:
        return tuple(scores.clone() for scores in score())  # FSDP may lose its hook on a view.


def _shard(policy: Policy, processes: int) -> Any:
    """Through torch itself, since Accelerate would turn to DDP on a CPU without a word."""
    layers = [m for m in policy.model.modules() if isinstance(m, GradientCheckpointingLayer)]
    if not layers:
        raise RollforgeError("learner.strategy=fsdp: this model marks no layers to shard; take ddp")
    for weight in policy.model.parameters():
        weight.data = weight.data.contiguous()
    mesh, around = init_device_mesh(policy.device.type, (processes,)), _Around(policy.model)
    for module in (*layers, around):
        fully_shard(module, mesh=mesh, reshard_after_forward=True)
    return around


def _join(plan: Plan, meeting: Path) -> Rank:
    """The processes meet through a file: torch's usual server would bind every address."""
    on_cpu, rank, count = (
        plan.model.device == "cpu",
        int(os.environ["RANK"]),
        plan.settings.processes,
    )
    if not on_cpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    members: dict[str, Any] = {"store": FileStore(str(meeting), count), "rank": rank}
    init_process_group("gloo" if on_cpu else "nccl", timeout=_PATIENCE, world_size=count, **members)
    ddp = DistributedDataParallelKwargs(find_unused_parameters=True)
    accelerator = Accelerator(cpu=on_cpu, kwargs_handlers=[ddp])
    device = "cpu" if accelerator.device.type == "cpu" else str(accelerator.device)
    policy = Policy.load(plan.base, plan.model.model_copy(update={"device": device}), plan.seed)
    return Rank(accelerator, plan.settings.strategy == "fsdp", policy, *plan.arguments)


def _serve(run: Connection) -> None:
    """Answer each of the run's orders with a result, or with the error."""
    rank: Any = None
    with (interrupt := Interrupt()).listening():
        while True:
            order, *arguments = run.recv()
            try:
                if order == "join":
                    rank, answer = _join(*arguments), None
                elif order == "update":
                    minibatches, rate, folder, interrupt.received = arguments
                    answer = rank.update(minibatches, rate, interrupt)
                    save_weights(folder, rank.weights)
                    torch.cuda.empty_cache()  # The run may sample on this GPU next.
                else:
                    answer = getattr(rank, order)(*arguments)
            except Interrupted:
                answer = None
            except (RollforgeError, OSError, MemoryError, torch.OutOfMemoryError) as error:
                answer = error
            except SafetensorError as error:  # Such as a full disk.
                answer = RollforgeError(
                    f"a learner process could not use its weights' file: {error}"
                )
            run.send(answer)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
