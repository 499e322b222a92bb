"""The CUDA paths against plain transformers, on random weights of published shapes.

python -m tests.benchmarks.on_gpu CHECK [ARGUMENT ...]

Each check prints its figures as lines of JSON, and fails if one is out of bounds. Without a GPU it
runs on the CPU, where only the shape `small` is practical.
"""

import copy
import gc
import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM

from components.common.interrupt import Interrupt
from components.evaluation.validation import validate_export
from components.learning.distributed import DistributedLearner
from components.learning.examples import Example
from components.learning.learner import Learner
from components.learning.losses.policy_gradient import PolicyGradient
from components.learning.memory import OffloadedAdamW
from components.learning.merge import export
from components.learning.progress import Progress
from components.learning.settings import LearnerSettings, TrainSettings
from components.learning.worker import LearnerPlan
from components.models.card import Probe, logprob_gap
from components.models.loading import add_adapter, trainable
from components.models.policy import Policy
from components.models.scratch import byte_tokenizer
from components.models.settings import Lora, ModelSettings
from components.sampling.contexts import why_not_packable
from components.sampling.local import TransformersSampler
from components.types import Ids, Request
from tests.benchmarks.workloads import WORKLOADS, Workload
from tests.support import ARCHITECTURES, PACKABLE, gradients_of, random_model

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
FIELDS = (
    *("model_type", "vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers"),
    *("num_attention_heads", "num_key_value_heads", "tie_word_embeddings"),
)
SHAPES = {
    "small": ("llama", 257, 64, 128, 2, 4, 2, True),
    "135m": ("llama", 49_152, 576, 1536, 30, 9, 3, True),  # SmolLM2.
    "3b": ("qwen2", 151_936, 2048, 11_008, 36, 16, 2, True),  # Qwen2.5, as are the next two.
    "7b": ("qwen2", 152_064, 3584, 18_944, 28, 28, 4, False),
    "14b": ("qwen2", 152_064, 5120, 13_824, 48, 40, 8, False),
}
LORA = Lora(rank=32, alpha=32)
# No ratio is clipped, so the loss is smooth and rounding cannot switch a token off.
LOSS = PolicyGradient(clip_low=1, clip_high=100, dual_clip=None, entropy=0.01)
# Four prompts make a tree of more than one block of attention.
BRANCHING = Workload(4, 400, group=3, reply_tokens=6, turns=2, observation_words=30)

Draw = Callable[[list[Ids], int], list[tuple[Ids, Sequence[float]]]]


def report(**figures: Any) -> None:
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.3g}"))
    print(json.dumps({"check": " ".join(sys.argv[1:]), **rounded}), flush=True)


def network(shape: str, dtype: torch.dtype) -> Any:
    fields = dict(zip(FIELDS, SHAPES[shape], strict=True))
    config = AutoConfig.for_model(
        **fields, max_position_embeddings=32_768, bos_token_id=None, eos_token_id=256
    )
    torch.manual_seed(0)
    with torch.device(DEVICE):
        return AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def build(shape: str, folder: str | Path) -> None:
    """Write a model folder, for `model.path`."""
    network(shape, torch.bfloat16).save_pretrained(folder)
    byte_tokenizer().save_pretrained(folder)


def make_policy(shape: str, trained: str, dtype: str) -> Policy:
    """Held as `Policy.load` would hold it. The adapter is not zero, so all of it has a gradient."""
    arithmetic = getattr(torch, dtype)
    if trained == "all":
        return Policy(network(shape, torch.float32), arithmetic)
    model = add_adapter(network(shape, arithmetic), LORA, seed=0)
    for name, weight in trainable(model).items():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.002)
    return Policy(model, arithmetic)


@contextmanager
def on_disk(shape: str, trained: str, dtype: str) -> Iterator[tuple[Path, ModelSettings]]:
    with tempfile.TemporaryDirectory() as name:
        base, lora = Path(name, "base"), None if trained == "all" else LORA
        build(shape, base)
        four_bit = trained == "4bit"
        yield base, ModelSettings(path=str(base), lora=lora, four_bit=four_bit, dtype=dtype)


def our_draws(policy: Policy, packed: bool = True) -> Draw:
    sampler = TransformersSampler(policy, packed, 32_768)

    def draw(prompts: list[Ids], tokens: int) -> list[tuple[Ids, Sequence[float]]]:
        requests = [Request(p, seed, 1.0, tokens, frozenset()) for seed, p in enumerate(prompts)]
        return [(reply.ids, reply.logprobs) for reply in sampler.generate(requests)]

    return draw


def plain_draws(policy: Policy) -> Draw:
    """One batch through `generate`. The log-probs are stand-ins, since this is only timed."""

    def draw(prompts: list[Ids], tokens: int) -> list[tuple[Ids, Sequence[float]]]:
        ids = policy.tensor(prompts)
        settings = {"do_sample": True, "top_k": 0, "eos_token_id": None, "pad_token_id": 0}
        with torch.autocast(DEVICE, torch.bfloat16, policy.dtype == torch.bfloat16):
            drawn = policy.model.generate(
                input_ids=ids, attention_mask=ids >= 0, max_new_tokens=tokens, **settings
            )
        return [(tuple(row), [-10.0] * tokens) for row in drawn[:, -tokens:].tolist()]

    return draw


def play(draw: Draw, workload: Workload, seed: int, shared: int = 0) -> list[Example]:
    """An example for each episode. The prompts' length follows the seed, as real ones vary."""
    rng = random.Random(seed)

    def text(length: int) -> Ids:
        return tuple(rng.choices(range(256), k=length))

    start, own = text(shared), workload.prompt_words - shared + seed
    prompts = [start + text(own) for _ in range(workload.prompts)]
    episodes = [prompt for prompt in prompts for _ in range(workload.group)]
    positions: list[int] = []
    logprobs: list[list[float]] = [[] for _ in episodes]
    for turn in range(workload.turns):
        observation = text(workload.observation_words if turn else 0)
        episodes = [ids + observation for ids in episodes]
        positions += range(len(episodes[0]), len(episodes[0]) + workload.reply_tokens)
        for at, (reply, scores) in enumerate(draw(episodes, workload.reply_tokens)):
            episodes[at] += reply
            logprobs[at] += scores
    n = len(positions)
    weights = [1 / n / len(episodes)] * n
    return [
        Example(ids, positions, weights, [rng.gauss(0, 1)] * n, scores, [None] * n)
        for ids, scores in zip(episodes, logprobs, strict=True)
    ]


def plain_backward(model: Any, dtype: torch.dtype, examples: list[Example], rows: int) -> Tensor:
    """`LOSS` through the model's own forward pass and head. Returns the targets' log-probs."""
    found = []
    for start in range(0, len(examples), rows):
        batch = examples[start : start + rows]
        ids, weights, advantages, old = (
            torch.tensor([getattr(example, name) for example in batch], device=DEVICE)
            for name in ("ids", "weights", "advantages", "old_logprobs")
        )
        at = torch.tensor(batch[0].positions, device=DEVICE)
        with torch.autocast(DEVICE, torch.bfloat16, dtype == torch.bfloat16):
            logits = model(input_ids=ids, use_cache=False, logits_to_keep=at - 1).logits
        table = logits.float().log_softmax(-1)
        logprobs = table.gather(2, ids[:, at, None])[..., 0]
        entropy = -(table.exp() * table).sum(-1)
        (weights * (-advantages * (logprobs - old).exp() - LOSS.entropy * entropy)).sum().backward()
        found.append(logprobs.detach())
    return torch.cat(found)


def take_gradient(model: Any) -> Tensor:
    gradient = torch.cat([weight.grad.flatten() for weight in trainable(model).values()])
    model.zero_grad()
    return gradient


def our_gradient(
    policy: Policy, examples: list[Example], packed: bool, **train: Any
) -> tuple[dict[str, float], Tensor]:
    learner = Learner(policy, TrainSettings(token_budget=4096, **train), LOSS, 1.0, packed)
    metrics, gradients = gradients_of(learner, examples)
    return metrics, torch.cat([gradient.flatten() for gradient in gradients.values()])


def flat(model: Any) -> Tensor:
    return torch.cat([weight.detach().flatten() for weight in trainable(model).values()])


def distance(found: Tensor, expected: Tensor) -> float:
    return float((found - expected).float().norm() / expected.float().norm())


def probe_distance(policy: Policy) -> tuple[str | None, float | None]:
    """The verdict of the tree's probe, and the distance that it judged."""
    seen, agrees = [], policy.agrees
    policy.agrees = lambda a, b: (seen.append(distance(a, b)), agrees(a, b))[1]
    return why_not_packable(policy), max(seen, default=None)


def agreement(shape: str, trained: str, dtype: str) -> None:
    """Errors against eager attention in fp32. Ours may be twice those of the plain computation."""
    policy = make_policy(shape, trained, dtype)
    obstacle, probe = probe_distance(policy)
    exact = copy.deepcopy(policy.model).float()
    exact.set_attn_implementation("eager")
    errors: dict[str, dict[str, float]] = {"logprob": {}, "gradient": {}}
    for path in ("unpacked", "tree"):
        examples = play(our_draws(policy, path == "tree"), BRANCHING, 0, shared=150)
        expected = plain_backward(exact, torch.float32, examples, 1)
        gradient = take_gradient(exact)
        sampled = policy.tensor([e.old_logprobs for e in examples], torch.float32)
        errors["logprob"][path] = float((sampled - expected).abs().mean())
        metrics, ours = our_gradient(policy, examples, packed=path == "tree")
        errors["gradient"][path] = distance(ours, gradient)
    plain = plain_backward(policy.model, policy.dtype, examples, 1)
    errors["logprob"]["plain"] = float((plain - expected).abs().mean())
    errors["gradient"]["plain"] = distance(take_gradient(policy.model), gradient)
    _, ours = our_gradient(policy, examples, packed=True, checkpoint_activations=True)
    errors["gradient"]["checkpointed"] = distance(ours, gradient)
    gap, nodes = metrics["train/sampler_gap"], metrics["tokens/train_distinct"]
    relative = logprob_gap(plain.tolist(), expected.tolist())
    report(**errors, sampler_gap=gap, logprob_gap=relative, probe=probe, nodes=nodes)
    assert obstacle is None, obstacle
    for found in errors.values():
        assert all(error <= max(2 * found["plain"], 1e-4) for error in found.values())


def families() -> None:
    """Each of the tests' small models takes the path that it takes on a CPU, and trains in bf16."""
    failed = []
    for name in ARCHITECTURES:
        policy = Policy(random_model(name).to(DEVICE), torch.bfloat16)
        obstacle, probe = probe_distance(policy)
        examples = play(our_draws(policy, not obstacle), Workload(2, 20, 4, 4), 0)
        learner = Learner(policy, TrainSettings(), LOSS, 1.0, not obstacle)
        gap = learner.update([examples], 1e-3, 0, Interrupt())["train/sampler_gap"]
        report(family=name, obstacle=obstacle, probe=probe, sampler_gap=gap)
        failed += [name] * ((obstacle is None) != (name in PACKABLE) or gap > 0.1)
    assert not failed, failed


def offload(shape: str) -> None:
    """Given the same gradients, the offloaded AdamW must take exactly the steps of torch's own."""
    models = [network(shape, torch.float32) for _ in range(2)]
    optimizers = [
        kind(model.parameters(), 1e-3, weight_decay=0.1, fused=True)
        for kind, model in zip((torch.optim.AdamW, OffloadedAdamW), models, strict=True)
    ]
    before = flat(models[0])
    for seed in range(3):
        for model, optimizer in zip(models, optimizers, strict=True):
            torch.manual_seed(seed)
            for weight in model.parameters():
                weight.grad = torch.randn_like(weight)
            optimizer.step()
    places = {part.device.type for state in optimizers[1].state.values() for part in state.values()}
    error = distance(flat(models[1]) - before, flat(models[0]) - before)
    report(update=error, state_on=sorted(places))
    assert (error, places) == (0, {"cpu"})


def round_trip(shape: str, trained: str, dtype: str) -> None:
    """Train, save, restore, merge and validate. `trained` may also be `4bit`."""
    with on_disk(shape, trained, dtype) as (base, settings):
        saved, out, rate = base.with_name("saved"), base.with_name("out"), 1e-4
        first, second = (
            Learner(Policy.load(base, settings, 0), TrainSettings(), LOSS, 1.0, True) for _ in "12"
        )
        for seed in range(3):
            examples = play(our_draws(first.policy), Workload(2, 100, 4, 8), seed)
            first.update([examples], rate, 0, Interrupt())
        ids = [examples[0].ids, examples[-1].ids]
        logprobs = [first.policy.sequence_logprobs(sequence) for sequence in ids]
        saved.mkdir()
        first.save(saved)
        Progress(updates=3, probe=Probe(ids=ids, logprobs=logprobs, dtype=dtype)).write(saved)
        second.restore(saved)
        before = flat(first.policy.model)
        assert before.equal(flat(second.policy.model))
        for learner in (first, second):
            learner.update([examples], rate, 0, Interrupt())
        resumed = distance(flat(second.policy.model) - before, flat(first.policy.model) - before)
        export(base, saved, settings, {}, out)
        receipt = validate_export(out, base, Interrupt())
    gaps = {name: receipt[name] for name in ("gap_to_trained", "base_gap_to_trained", "tolerance")}
    report(next_update=resumed, **gaps)
    assert resumed < 0.05


def one_rank(strategy: str, trained: str, dtype: str) -> None:
    """A learner process over NCCL against the learner in this one, before and after a restore."""
    with on_disk("small", trained, dtype) as (base, settings):
        loss = LOSS.model_copy(update={"kl": 0.1})
        arguments = TrainSettings(checkpoint_activations=True), loss, 1.0, True, True
        # Settings refuse FSDP over one process, which is of no use but here.
        alone = LearnerSettings.model_construct(strategy=strategy)
        here, there = (Policy.load(base, settings, 0) for _ in "12")
        before, learner = flat(here.model), Learner(here, *arguments)
        plan, folder = LearnerPlan(base, settings, 0, alone, arguments), base.parent
        try:
            with closing(DistributedLearner(there, plan, folder, folder, Interrupt())) as ranks:
                for seed in range(3):
                    examples = play(our_draws(here), BRANCHING, seed)
                    for each in (learner, ranks):
                        each.update([examples], 1e-3, 0, Interrupt())
                    ranks.save(folder)
                    ranks.restore(folder)
        finally:
            print((folder / "learner-0.log").read_text("utf-8"), file=sys.stderr)
    report(update=(error := distance(flat(there.model) - before, flat(here.model) - before)))
    assert error < (1e-3 if dtype == "float32" else 0.05)


def memory(*cases: str) -> None:
    """Peak GB of two updates on a tree of 4,096 nodes. A case is SHAPE:lora, :all or :ragen.

    `device` counts everything on the card, so nothing else may be using it.
    """
    for case in cases:
        shape, trained = case.split(":")
        report(case=case, **_peaks(shape, trained))
        gc.collect()
        torch.cuda.empty_cache()


def _peaks(shape: str, trained: str) -> dict[str, float]:
    torch.cuda.reset_peak_memory_stats()
    ragen = trained == "ragen"  # All weights, an offloaded optimizer and a reference model.
    policy = make_policy(shape, "all" if ragen else trained, "bfloat16")
    train = TrainSettings(token_budget=4096, checkpoint_activations=True, offload_optimizer=ragen)
    learner = Learner(policy, train, PolicyGradient(kl=0.0 if ragen else None), 1.0, True)

    def draw(prompts: list[Ids], tokens: int) -> list[tuple[Ids, Sequence[float]]]:
        return [((n,) * tokens, [-12.0] * tokens) for n in range(len(prompts))]

    examples = play(draw, Workload(1, 512, group=4, reply_tokens=897), 0)
    for _ in range(2):
        began = now()
        metrics = learner.update([examples, examples], 1e-6, 0, Interrupt())
    seconds = (now() - began) / 2
    free, total = torch.cuda.mem_get_info()
    outside = total - free - torch.cuda.memory_reserved()
    return {
        "allocated": torch.cuda.max_memory_allocated() / 1e9,
        "device": (torch.cuda.max_memory_reserved() + outside) / 1e9,
        "context": outside / 1e9,
        "nodes": metrics["tokens/train_distinct"] // 2,
        "seconds": seconds,
    }


def now() -> float:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def timing(shape: str, *workloads: str) -> None:
    """Median seconds of three updates, after one to warm up, of ours and of batched transformers.

    Neither checkpoints activations, and both take passes of up to 4,096 tokens.
    """
    policy = make_policy(shape, "lora", "bfloat16")
    learner = Learner(policy, TrainSettings(token_budget=4096), LOSS, 1.0, True)

    def ours(examples: list[Example]) -> None:
        learner.update([examples], 1e-6, 0, Interrupt())

    def plain(examples: list[Example]) -> None:
        plain_backward(policy.model, policy.dtype, examples, 4096 // len(examples[0].ids))
        learner.optimizer.step()
        learner.optimizer.zero_grad()

    for name in workloads:
        seconds: dict[str, list[float]] = {}
        for seed in range(4):
            for way, draws, update in (("ours", our_draws, ours), ("plain", plain_draws, plain)):
                began = now()
                examples = play(draws(policy), WORKLOADS[name], seed)
                sampled = now()
                update(examples)
                seconds.setdefault(f"{way}_sample", []).append(sampled - began)
                seconds.setdefault(f"{way}_train", []).append(now() - sampled)
        medians = {part: statistics.median(found[1:]) for part, found in seconds.items()}
        report(workload=name, **medians, each=seconds)


if __name__ == "__main__":
    checks = build, agreement, families, offload, round_trip, one_rank, memory, timing
    {check.__name__: check for check in checks}[sys.argv[1]](*sys.argv[2:])
