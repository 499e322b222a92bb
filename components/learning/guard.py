"""Detects a collapsed policy, and tells it from one that has mastered its task."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from components.common.settings import Settings

# Entropy or reward variance counts as vanished below this share of its peak.
_VANISHED = 0.1
# A policy that never reached this share of valid replies has no format to lose.
_FLUENT = 0.2


class GuardSettings(Settings):
    # Turns the collapse guard on. A value that is not finite ends an attempt either way.
    enabled: bool = True
    patience: PositiveInt = 5  # A symptom that lasts this many steps is a collapse.
    # It is a symptom if the share of valid replies loses this much of its peak.
    valid_drop: float = Field(0.5, gt=0, le=1)
    mastery: float = Field(0.5, ge=0, le=1)  # From this solve rate up, low entropy is no symptom.
    # It is a collapse if the proxy score falls this far below its best, beyond noise.
    proxy_drop: float = Field(0.2, gt=0)
    # How often the run returns to an earlier checkpoint before it stops.
    retries: NonNegativeInt = 2
    rate_factor: float = Field(0.3, gt=0, lt=1)  # Each retry multiplies the lr by this.


class EarlyStopSettings(Settings):
    """RAGEN's stopping rule. It cannot tell mastery from collapse, so it is off by default."""

    # The baseline is the mean reward std of this many first steps.
    baseline_steps: PositiveInt = 10
    share: float = Field(0.1, gt=0, lt=1)  # A reward std under this share of the baseline is low.
    patience: PositiveInt = 10  # The run stops after this many low steps in a row.
    # It also stops after this many batches in a row of which the filter kept nothing.
    empty_batches: PositiveInt = 5


class Vitals(BaseModel):
    """The statistics of one step's rollouts that the guard watches."""

    reward_std: float
    valid_share: float
    entropy: float
    solve_rate: float
    reward: float = 0.0  # The mean return.
    empty: bool = False  # The filter kept nothing.
    frozen: bool = False  # Both entropy and reward variance have vanished.
    symptom: str | None = None  # It describes the sign of collapse, if the step showed one.

    @classmethod
    def of(cls, metrics: dict[str, float]) -> "Vitals":
        names = "reward_std", "valid_share", "entropy", "solve_rate"
        measured: dict[str, Any] = {name: metrics[f"rollout/{name}"] for name in names}
        return cls(
            **measured,
            reward=metrics.get("rollout/return", 0.0),
            empty=metrics["filter/kept_share"] == 0,
        )


def examine(history: Sequence[Vitals], now: Vitals, settings: GuardSettings) -> Vitals:
    """Compares `now` with the earlier steps, and returns it with `frozen` and `symptom` set."""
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
        # A task with only partial credit is never solved, so its mastery shows in the reward.
        is_graded = not any(v.solve_rate for v in history) and now.reward > max(
            history[0].reward, 0
        )
        if solved < settings.mastery and not is_graded:
            symptom = f"entropy and reward variance vanished with only {solved:.0%} solved"
    return now.model_copy(update={"frozen": frozen, "symptom": symptom})


def streak(history: Sequence[Vitals], name: str) -> int:
    """Counts the latest consecutive steps in which the field `name` is set."""
    count = 0
    while count < len(history) and getattr(history[-1 - count], name):
        count += 1
    return count


def collapse(history: Sequence[Vitals], settings: GuardSettings) -> str | None:
    lasting = streak(history, "symptom") >= settings.patience
    return history[-1].symptom if settings.enabled and lasting else None


def healthy_until(history: Sequence[Vitals]) -> int:
    """Returns the last step whose weights showed no symptom. Step n samples those of step n - 1."""
    return max(0, len(history) - streak(history, "symptom") - 1)


def proxy_collapse(best: dict, now: dict, settings: GuardSettings) -> str | None:
    """Describes the fall in the proxy score, if it is large and the intervals do not overlap."""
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
