"""Telling a collapsed policy from one that is learning, or has nothing left to learn."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from components.common.settings import Settings

# Below this share of its peak, entropy or reward variance has all but gone.
_VANISHED = 0.1
# A policy that never reached this share of valid replies has no format to lose.
_FLUENT = 0.2


class GuardSettings(Settings):
    enabled: bool = True  # Non-finite values end an attempt either way.
    patience: PositiveInt = 5
    valid_drop: float = Field(0.5, gt=0, le=1)
    mastery: float = Field(0.5, ge=0, le=1)
    proxy_drop: float = Field(0.2, gt=0)
    retries: NonNegativeInt = 2
    rate_factor: float = Field(0.3, gt=0, lt=1)


class EarlyStopSettings(Settings):
    """RAGEN's rule. It cannot tell mastery from collapse, so only that protocol uses it."""

    baseline_steps: PositiveInt = 10
    share: float = Field(0.1, gt=0, lt=1)
    patience: PositiveInt = 10
    empty_batches: PositiveInt = 5


class Vitals(BaseModel):
    """What one step's rollouts say about the policy that made them."""

    reward_std: float
    valid_share: float
    entropy: float
    solve_rate: float
    empty: bool = False  # The filter kept nothing.
    frozen: bool = False
    symptom: str | None = None

    @classmethod
    def of(cls, metrics: dict[str, float]) -> "Vitals":
        names = "reward_std", "valid_share", "entropy", "solve_rate"
        measured: dict[str, Any] = {name: metrics[f"rollout/{name}"] for name in names}
        return cls(**measured, empty=metrics["filter/kept_share"] == 0)


def examine(history: Sequence[Vitals], now: Vitals, settings: GuardSettings) -> Vitals:
    """`now`, with its symptom if it has one."""
    if not settings.enabled or not history:
        return now

    def peak(name: str) -> float:
        values = [getattr(vitals, name) for vitals in history]
        blocks = range(0, len(values), settings.patience)
        return max(fmean(values[max(0, at - settings.patience + 1) : at + 1]) for at in blocks)

    valid, symptom = peak("valid_share"), None
    frozen = all(getattr(now, name) <= _VANISHED * peak(name) for name in ("entropy", "reward_std"))
    if valid >= _FLUENT and now.valid_share <= (1 - settings.valid_drop) * valid:
        symptom = f"valid replies fell from {valid:.0%} to {now.valid_share:.0%}"
    elif frozen:
        earlier = min(streak(history, "frozen"), settings.patience - 1)
        solved = fmean(vitals.solve_rate for vitals in [*history[len(history) - earlier :], now])
        if solved < settings.mastery:
            symptom = f"entropy and reward variance vanished with only {solved:.0%} solved"
    return now.model_copy(update={"frozen": frozen, "symptom": symptom})


def streak(history: Sequence[Vitals], name: str) -> int:
    """For how many steps running the field `name` has been set."""
    count = 0
    while count < len(history) and getattr(history[-1 - count], name):
        count += 1
    return count


def collapse(history: Sequence[Vitals], settings: GuardSettings) -> str | None:
    lasting = streak(history, "symptom") >= settings.patience
    return history[-1].symptom if settings.enabled and lasting else None


def healthy_until(history: Sequence[Vitals]) -> int:
    """The last step whose weights were seen to be sound. Step n samples from those of n - 1."""
    return max(0, len(history) - streak(history, "symptom") - 1)


def proxy_collapse(best: dict, now: dict, settings: GuardSettings) -> str | None:
    """A fall that is both large and beyond the noise of two proxy scores."""
    large = best["mean"] - now["mean"] >= settings.proxy_drop * max(1, abs(best["mean"]))
    if settings.enabled and large and now["ci95"][1] < best["ci95"][0]:
        form = ".3g" if now.get("metric") == "reward" else ".0%"
        return f"the proxy score fell from {best['mean']:{form}} to {now['mean']:{form}}"
    return None


def early_stop(history: Sequence[Vitals], settings: EarlyStopSettings | None) -> str | None:
    if settings is None:
        return None
    if streak(history, "empty") >= settings.empty_batches:
        return f"early stop: the filter kept nothing for {settings.empty_batches} steps"
    stds = [vitals.reward_std for vitals in history]
    baseline, recent = stds[: settings.baseline_steps], stds[settings.baseline_steps :]
    recent = recent[-settings.patience :]
    if len(recent) == settings.patience and max(recent) < settings.share * fmean(baseline):
        return (
            f"early stop: reward variance stayed under {settings.share:.0%} of its first level "
            f"for {settings.patience} steps"
        )
    return None
