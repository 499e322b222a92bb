"""Real processes over gloo, against the learner of one process."""

from contextlib import closing
from ipaddress import ip_address

import psutil
import pytest
import torch
from safetensors.torch import load_file

from components.common.errors import NonFiniteError, RollforgeError
from components.common.interrupt import Interrupt, Interrupted
from components.learning.examples import Example
from components.learning.learner import Learner
from components.learning.learners import Learners
from components.learning.packing import fold
from components.learning.rank import Plan
from components.learning.settings import LearnerSettings, LossSettings, TrainSettings
from components.models.loading import trainable
from components.models.policy import Policy
from tests.components.learning.test_learner import branching_examples
from tests.support import model_settings, save_model

RATE, BUDGET = 1e-3, 12
LONE = [Example((3, 5, 6, 7), [2, 3], [0.5, 0.5], [1, -1], [-5, -5], [None, None])]


def one_and_two(folder, lora, own_episodes=True, strategy="ddp", gpus=(), **train):
    model = model_settings(
        save_model(folder / "base", tie_word_embeddings=True), lora, device="cpu"
    )
    train = TrainSettings(token_budget=BUDGET, weight_decay=0.1, max_grad_norm=0.05, **train)
    arguments = train, LossSettings(kl=0.1, entropy=0.01), 0.7, True, own_episodes
    settings = LearnerSettings(processes=2, strategy=strategy, gpus=gpus)
    plan, copy = (
        Plan(folder / "base", model, 0, settings, arguments),
        Policy.load(folder / "base", model, 0),
    )
    one = Learner(Policy.load(folder / "base", model, 0), *arguments)
    return one, Learners(copy, plan, folder, folder, Interrupt()), trainable(copy.model)


def saved(learner, folder):
    folder.mkdir()
    learner.save(folder)
    return {name: load_file(folder / f"{name}.safetensors") for name in ("weights", "optimizer")}


def ranks():
    return [c for c in psutil.Process().children() if "components.learning.rank" in c.cmdline()]


def test_the_batches_below_give_two_processes_unequal_work():
    trees = sorted(fold(branching_examples(0), BUDGET), key=lambda pack: -len(pack.tree))
    first, second = (sum(len(pack.nodes) for pack in trees[rank::2]) for rank in (0, 1))
    assert first != second
    assert len(list(fold(LONE, BUDGET))) == 1  # So one process has nothing to do.


@pytest.mark.parametrize(
    ("strategy", "lora", "options"),
    [
        ("ddp", False, {"offload_optimizer": True}),
        ("ddp", True, {"own_episodes": False, "checkpoint_activations": True}),
        ("fsdp", False, {"checkpoint_activations": True}),
        ("fsdp", True, {"own_episodes": False}),
    ],
)
def test_two_processes_make_the_update_of_one_and_each_resumes_the_other(
    tmp_path, strategy, lora, options
):
    one, two, sampled_from = one_and_two(tmp_path, lora, strategy=strategy, **options)
    before = {name: weight.clone() for name, weight in one.weights.items()}

    def update_both(name, batches):
        expected, found = (each.update(batches, RATE, Interrupt()) for each in (one, two))
        for metrics in (expected, found):
            del metrics["tokens/train_distinct"]
        assert found == pytest.approx(expected, abs=1e-5, rel=1e-5)
        ours, theirs = saved(one, tmp_path / f"{name}-one"), saved(two, tmp_path / f"{name}-two")
        torch.testing.assert_close(theirs["weights"], ours["weights"], atol=1e-5, rtol=0)
        # Adam would hide a gradient of the wrong size. Its moments do not.
        torch.testing.assert_close(theirs["optimizer"], ours["optimizer"], atol=1e-8, rtol=1e-4)
        torch.testing.assert_close(sampled_from, theirs["weights"], atol=0, rtol=0)

    with closing(two):
        update_both("first", [branching_examples(0), branching_examples(1)])
        assert max((one.weights[name] - before[name]).abs().max() for name in before) > RATE
        update_both("idle", [LONE])

        stop = Interrupt()
        stop.request()
        with pytest.raises(Interrupted):
            two.update([branching_examples(2)], RATE, stop)
        update_both("unmoved", [branching_examples(2)])

        one.restore(tmp_path / "first-two")
        two.restore(tmp_path / "first-one")
        update_both("resumed", [branching_examples(3)])

        sockets = [found for rank in ranks() for found in rank.net_connections()]
        assert sockets and all(ip_address(found.laddr.ip).is_loopback for found in sockets)

        broken = Example((3, 5), [1], [float("nan")], [1], [-5], [None])
        with pytest.raises(NonFiniteError):
            two.update([[*LONE, broken]], RATE, Interrupt())
    assert not ranks()


def test_gpus_that_are_not_there_are_refused(tmp_path):
    with pytest.raises(RollforgeError, match=r"learner.gpus is \[0, 64\]"):
        one_and_two(tmp_path, False, gpus=(0, 64))
