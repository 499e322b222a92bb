import math
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from components.advantages import grpo
from components.advantages.turns import turn_table
from components.common.interrupt import Interrupt
from components.envs.sokoban import SokobanEnv
from components.envs.splits import training_problems
from components.evaluation.inspect_model import inspect
from components.evaluation.validation import validate_export, write_receipt
from components.learning.examples import minibatches
from components.learning.merge import export
from components.learning.progress import Progress, measure_probe
from components.models.card import read_card
from tests.support import load_model, make_learner, model_settings, play, save_model

ENV = SokobanEnv(observation="grid", max_turns=2)


def train_and_export(folder, architecture="llama", lora=True, dtype="float32", updates=3):
    base, checkpoint, out = (folder / name for name in ("base", "checkpoint", "export"))
    model = load_model(save_model(base, architecture), lora, dtype)
    learner = make_learner(model.policy, packed=model.packed, entropy=1.0)
    episodes = play(model, ENV, training_problems(ENV, 1, 0, 0), 2, 1.0, seed=0)
    batches = minibatches(episodes, grpo(turn_table(episodes)), "token-mean", None, seed=0)
    for _ in range(updates):
        learner.update(batches, 1e-2, 0, Interrupt())
    probe = measure_probe(learner.policy, [example.ids for example in batches[0]])
    checkpoint.mkdir()
    learner.save(checkpoint)
    Progress(updates=updates, probe=probe).write(checkpoint)
    export(base, checkpoint, model_settings(base, lora), {}, out)
    return learner, base, out


def receipt_of(out, base):
    card = read_card(out)
    return write_receipt(card, *(inspect(str(folder), card.probe.ids) for folder in (out, base)))


def test_in_a_fresh_process_the_export_is_the_trained_policy_and_not_the_base(tmp_path):
    learner, base, out = train_and_export(tmp_path, updates=100)
    receipt = validate_export(out, base, Interrupt())
    assert receipt["passed"]
    assert receipt["differs_from_base"]
    assert receipt["gap_to_trained"] < 1e-4 < 0.01 < receipt["base_gap_to_trained"]
    assert not list(out.glob("adapter*"))

    untouched = learner.policy.model.unload().state_dict()
    torch.testing.assert_close(untouched, load_file(base / "model.safetensors"), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("architecture", "lora", "dtype"),
    [
        ("llama", False, "float32"),
        ("llama", True, "bfloat16"),
        ("qwen3", True, "float32"),
        ("qwen3_moe", True, "float32"),
        ("qwen3_moe", False, "float32"),
        ("gpt2", False, "float32"),
        ("gemma2", True, "float32"),
    ],
)
def test_other_models_export_faithfully_and_in_fp32(tmp_path, architecture, lora, dtype):
    _, base, out = train_and_export(tmp_path, architecture, lora, dtype)
    assert receipt_of(out, base)["failures"] == []
    assert {w.dtype for w in load_file(out / "model.safetensors").values()} == {torch.float32}


@pytest.mark.parametrize(
    ("spoil", "failure"),
    [
        (lambda base, weight: base, "it equals the base"),
        (lambda base, weight: (base + weight) / 2, "from the trained policy's"),
        (lambda base, weight: weight * math.nan, "not finite"),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_spoilt_export_fails_validation(tmp_path, dtype, spoil, failure):
    _, base, out = train_and_export(tmp_path, dtype=dtype, updates=10)
    before, after = (load_file(folder / "model.safetensors") for folder in (base, out))
    save_file({name: spoil(before[name], w).clone() for name, w in after.items()}, tmp_path / "new")
    Path(tmp_path / "new").replace(out / "model.safetensors")
    receipt = receipt_of(out, base)
    assert not receipt["passed"]
    assert failure in " ".join(receipt["failures"])
