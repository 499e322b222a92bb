"""Converts episodes to the viewer's data, and sorts problems by what training did to them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from components.common.messages import Message, text_of
from components.report.games import LastState, board_of
from components.types import Episode

Shown = dict[str, Any]

_OF_ALL = 12  # So many problems are shown from the top of a bank.
_OF_A_KIND = 8  # And so many of each kind, so that a rare kind is not missed.
_FIRST_TURNS, _LAST_TURNS = 60, 40
_MESSAGE_CHARACTERS, _EPISODE_CHARACTERS = 4000, 40_000
_CHANGES = {
    (False, True): "fixed",
    (True, False): "broken",
    (False, False): "still failing",
    (True, True): "still solved",
}


@dataclass
class Item:
    """One entry of the viewer: an episode, or the untrained and the trained model's."""

    title: str
    sides: list[Shown]
    kind: str = ""


@dataclass
class EpisodeSet:
    name: str
    items: list[Item]
    total: int  # Of which `items` are a sample.
    kinds: dict[str, int] = field(default_factory=dict)  # How many of the total each filter has.
    leading: int = 0  # If set, only this many of `items` are shown when no filter is chosen.


def scored_set(
    name: str,
    episodes: Sequence[Episode],
    untrained: Sequence[Episode],
    by_reward: bool,
    show: Callable[[Episode], Shown],
) -> EpisodeSet:
    """Takes the first problems of the bank and of each kind, so the choice flatters no model."""
    before = {(e.group, e.problem): e for e in untrained}
    pairs = [(before[key], e) for e in episodes if (key := (e.group, e.problem)) in before]
    rows: Sequence[tuple[Episode, ...]] = pairs or [(episode,) for episode in episodes]
    kind_of, kinds = _sorter(rows, by_reward)
    counts, items = Counter[str](), []
    for at, row in enumerate(rows):
        counts[kind := kind_of(row)] += 1
        if at < _OF_ALL or counts[kind] <= _OF_A_KIND:
            labels = ("Untrained", "Trained") if pairs else ("",)
            sides = [show(e) | {"label": label} for e, label in zip(row, labels, strict=True)]
            about = ", ".join(filter(None, [kind, row[-1].task_type]))
            items.append(Item(f"problem {row[-1].group + 1}: {about}", sides, kind))
    return EpisodeSet(name, items, len(rows), {kind: counts[kind] for kind in kinds}, _OF_ALL)


def _sorter(
    rows: Sequence[tuple[Episode, ...]], by_reward: bool
) -> tuple[Callable[[tuple[Episode, ...]], str], Sequence[str]]:
    """Returns a function that names a row's kind, and all the kinds."""
    if len(rows[0]) == 1:
        return lambda row: "solved" if _solved(row[0]) else "not solved", ("solved", "not solved")
    if not by_reward or len({_solved(episode) for row in rows for episode in row}) > 1:
        return lambda row: _CHANGES[_solved(row[0]), _solved(row[1])], [*_CHANGES.values()]

    def by_gain(row: tuple[Episode, ...]) -> str:  # Success tells none of these episodes apart.
        gain = round(row[1].env_return - row[0].env_return, 9)
        return "better" if gain > 0 else "worse" if gain < 0 else "same reward"

    return by_gain, ("better", "worse", "same reward")


def _solved(episode: Episode) -> bool:
    return episode.has_outcome and episode.success


def result_of(episode: Episode) -> str:
    if not episode.has_outcome:
        return "set aside" if episode.is_set_aside else "no outcome"
    return "solved" if episode.success else "not solved"


def shown_episode(
    episode: Episode, advantages: Sequence[float | None] = (), last: LastState | None = None
) -> Shown:
    """Of a long episode or a long message, the middle is left out, so that its end is shown."""
    facts: dict[str, Any] = {"return": episode.env_return} if episode.has_outcome else {}
    if episode.end_reason != "unknown":
        facts["ended"] = episode.end_reason.replace("_", " ")
    facts |= episode.scores | episode.failures
    facts |= {"error": episode.error} if episode.error else {}
    kept = [
        (at, turn)
        for at, turn in enumerate(episode.turns)
        if at < _FIRST_TURNS or at >= len(episode.turns) - _LAST_TURNS
    ]
    limit = _limit([len(text_of(message)) for _, turn in kept for message in turn.messages])
    turns = []
    for at, turn in kept:
        notes = [f"reward {_text(turn.reward)}"] if turn.reward else []
        notes += [f"advantage {_text(a)}" for a in advantages[at : at + 1] if a is not None]
        turns.append(
            {
                "number": at + 1,
                "board": board_of(turn.state),
                "messages": [_message(message, limit) for message in turn.messages],
                "note": ", ".join(notes + ["invalid reply"] * (not turn.valid)),
            }
        )
    return {
        "problem": _cut(episode.problem, 200),
        "result": result_of(episode),
        "facts": [f"{name}: {_cut(_text(value), limit)}" for name, value in facts.items()],
        "turns": turns,
        "last": last and {"board": board_of(last.state), "text": _cut(last.observation, limit)},
    }


def _limit(lengths: Sequence[int]) -> int:
    """The longest that a message may be, for the episode to stay within its size."""
    limit = _MESSAGE_CHARACTERS
    while limit > 250 and sum(min(length, limit) for length in lengths) > _EPISODE_CHARACTERS:
        limit //= 2
    return limit


def _message(message: Message, limit: int) -> Shown:
    functions = [call["function"] for call in message.get("tool_calls", ())]
    parts = {
        "role": message["role"],
        "failed": bool(message.get("is_error")),
        "thought": _cut(str(message.get("reasoning_content") or ""), limit),
        "text": _cut(text_of(message), limit),
        "calls": [_cut(f"{f['name']}({f['arguments']})", limit) for f in functions],
    }
    return {key: value for key, value in parts.items() if value}


def _cut(text: str, limit: int) -> str:
    if (hidden := len(text) - limit) < 50:
        return text
    return f"{text[: limit // 2]}\n[{hidden:,} characters not shown]\n{text[-(limit // 2) :]}"


def _text(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else "none" if value is None else str(value)
