"""Scores the yes/no judge on generated questions with known answers, half of them yes.

python -m tests.benchmarks.calibration [MODEL ...]
"""

import random
import sys

import numpy as np
from scipy.stats import rankdata

import tasks  # noqa: F401  Turns off telemetry.
from components.common.interrupt import Interrupt
from components.evaluation.statistics import score
from components.models.settings import ModelSettings
from components.sampling.frozen import ask_model
from components.sampling.yes_no import probability

MODELS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct")
EACH = 80
KINDS = {
    "an animal": ["dog", "horse", "rabbit", "tiger", "goat", "whale", "mouse", "bear"],
    "a fruit": ["banana", "pear", "cherry", "mango", "plum", "peach", "grape", "melon"],
    "a vehicle": ["bus", "truck", "train", "bicycle", "van", "tram", "car", "tractor"],
    "a tool": ["hammer", "saw", "drill", "chisel", "wrench", "shovel", "rake", "screwdriver"],
    "a piece of clothing": ["shirt", "coat", "sock", "hat", "scarf", "skirt", "glove", "jacket"],
}


def knowledge(rng, true):
    kind, other = rng.sample(sorted(KINDS), 2)
    return f"Is a {rng.choice(KINDS[kind])} {kind if true else other}?"


def arithmetic(rng, true):
    a, b = rng.randint(2, 20), rng.randint(2, 20)
    return f"Is {a} + {b} equal to {a + b + (0 if true else rng.choice([-3, -2, 2, 3]))}?"


def output(rng, true):
    order, (state, other) = rng.randint(10, 99), rng.sample(["lost", "delivered", "delayed"], 2)
    return f"Output: order {order} is {state}\nIs order {order} {state if true else other}?"


def action(rng, true):
    ways, steps = rng.sample(["north", "south", "east", "west"], 2), rng.randint(1, 9)
    code = f'def action():\n    walk("{ways[not true]}", {steps})'
    return f"Plan: I will walk {ways[0]}.\n{code}\nDoes this action do what was planned?"


def questions(make):
    """Generates distinct questions with their answers."""
    rng, found = random.Random(0), {}
    for _ in range(100 * EACH):
        true = len(found) % 2 == 0
        if len(found) < EACH and (text := make(rng, true)) not in found:
            found[text] = true
    return found


def figures(chances, truth):
    """The calibration error is the mean gap between P(yes) and the share of yes, in ten bins."""
    p, y = np.array(chances), np.array(truth)
    bins = np.minimum(p * 10, 9).astype(int)
    return {
        "accuracy": score("accuracy", ((p > 0.5) == y).astype(float).tolist()),
        "auc": (rankdata(p)[y].mean() - (y.sum() + 1) / 2) / (~y).sum(),
        "brier": ((p - y) ** 2).mean(),
        "ece": sum(abs((p - y)[bins == at].sum()) for at in range(10)) / len(p),
        "mean_p_yes": p.mean(),
    }


def main(models):
    sets = {make.__name__: questions(make) for make in (knowledge, arithmetic, output, action)}
    sets["all"] = {text: true for found in sets.values() for text, true in found.items()}
    chats = [[{"role": "user", "content": f"{text} Answer Yes or No."}] for text in sets["all"]]
    for model in models:
        odds = ask_model(ModelSettings(path=model), chats, Interrupt())
        chances = dict(zip(sets["all"], map(probability, odds), strict=True))
        for name, found in sets.items():
            result = figures([chances[text] for text in found], list(found.values()))
            right = result.pop("accuracy")
            low, high = right["ci95"]
            rest = " ".join(f"{key} {value:.2f}" for key, value in result.items())
            print(
                f"{model} {name}: {right['mean']:.1%} ({low:.1%} to {high:.1%})", right["n"], rest
            )


if __name__ == "__main__":
    main(sys.argv[1:] or MODELS)
