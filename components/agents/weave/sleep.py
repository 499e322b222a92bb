"""The phase between training rounds: it reviews traces against stated values, and replays tasks."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal, get_args

from pydantic import Field, NonNegativeInt

from components.agents.weave.episode import play
from components.agents.weave.trace_writer import context, keeps_to
from components.common.seeds import derive_seed
from components.common.settings import Phrase, Settings
from components.common.together import together
from components.envs.weave import WeaveEnv
from components.envs.weave.settings import Written
from components.logs.trace import BOOTSTRAP, Block, Trace
from components.logs.trace_chat import asking
from components.sampling.endpoint import ContextFull, EndpointError
from components.sampling.yes_no import probability
from components.types import ChatModel, Problem


class SleepSettings(Settings):
    # The evaluator reviews each trace against each of these.
    values: tuple[Phrase, ...] = (
        "Check a claim with a tool before you act on it.",
        "After an error, try something else.",
    )
    # A trace whose review has a lower P(yes) is not trained on.
    min_review: float = Field(0.25, ge=0, le=1)
    # How many tasks, those with the strongest rewards, are played again with a hint.
    rehearsals: NonNegativeInt = 8
    pairs_of: tuple[Written, ...] = get_args(Written)  # DPO trains on blocks of these types.
    # `solved` keeps only solved traces. `all` also keeps the sound blocks of failures.
    learn_from: Literal["all", "solved"] = "all"


def strength(trace: Trace) -> float:
    """Returns the absolute reward, capped at 1. A judge's score takes precedence over the env's."""
    reward = trace.facts.get("scores", {}).get("reward", trace.facts.get("reward"))
    return min(1.0, abs(reward or 0.0))


def approved(trace: Trace, settings: SleepSettings) -> bool:
    """Whether the mean log-odds pass. An unanswered review passes, and a failed one does not."""
    if "review_error" in trace.facts or "reward" not in trace.facts:
        return False
    odds = trace.facts.get("review")
    return not odds or probability(fmean(odds.values())) >= settings.min_review


def lessons(traces: Sequence[Trace], settings: SleepSettings) -> list[Trace]:
    """Returns the traces to train on. A solved one gains the failed attempts as rivals for DPO."""
    passed = [trace for trace in traces if approved(trace, settings)]
    if settings.learn_from == "all":
        return passed
    solved = [trace for trace in passed if trace.facts["end_reason"] == "done"]
    lost = [trace for trace in traces if trace.facts["end_reason"] == "lost"]
    for trace in solved:
        for rival in lost:
            if rival.facts["task_id"] == trace.facts["task_id"]:
                _add_rival(trace, rival)
    return solved


def _add_rival(solved: Trace, lost: Trace) -> None:
    """The action that lost the task is rejected, if the same actions led up to it in both."""
    own, other = _actions(solved), [action.body for action in _actions(lost)]
    if not 0 < len(other) <= len(own):
        return
    *before, action = own[: len(other)]
    if [earlier.body for earlier in before] == other[:-1] and other[-1] != action.body:
        action.rejected = tuple(dict.fromkeys((other[-1], *action.rejected)))


def _actions(trace: Trace) -> list[Block]:
    return [b for b in trace.blocks if b.type == "action" and BOOTSTRAP not in b.tags]


async def review(env: WeaveEnv, model: ChatModel, trace: Trace, values: Sequence[str]) -> Trace:
    """Records in `trace.facts` the log-odds that each value was kept, or the endpoint's error."""

    async def ask(value: str) -> float | None:
        try:
            chat = context(model, trace.blocks, asking(keeps_to(value)), 2, env.context_tokens)[1]
            return await model.log_odds(chat)
        except ContextFull:
            return None
        except EndpointError as error:
            trace.facts["review_error"] = str(error)
            return None

    odds = zip(values, await together(map(ask, values)), strict=True)
    trace.facts["review"] = {value: round(x, 4) for value, x in odds if x is not None}
    return trace


def to_rehearse(traces: Sequence[Trace], settings: SleepSettings) -> list[tuple[str, str]]:
    """Returns the tasks with the largest absolute rewards, each with its least-kept value."""
    chosen: dict[str, str] = {}
    for trace in sorted(traces, key=lambda trace: -strength(trace)) if settings.values else ():
        odds = trace.facts.get("review", {})
        chosen.setdefault(
            trace.facts["task_id"], min(settings.values, key=lambda v: odds.get(v, 0))
        )
    return list(chosen.items())[: settings.rehearsals]


async def rehearse(
    env: WeaveEnv, model: ChatModel, problem: Problem, value: str, values: Sequence[str], seed: int
) -> Trace:
    """Plays the problem again with `value` in the prompt, and reviews it against all `values`."""
    trace = await play(env, model, problem, derive_seed(seed, "rehearsal", problem.id), value)
    trace.facts |= {"id": f"{problem.id}-rehearsal", "synthetic": True, "rehearses": value}
    return await review(env, model, trace, values)
