"""The weave env. A bootstrap file sets up each kind of task."""

import json
import random
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from components.common.errors import RollforgeError
from components.envs.base import BaseEnv
from components.envs.listing import Split, split_of
from components.envs.weave.graded import LEVELS, GradedWorld, Level
from components.envs.weave.programs import CopyingPolicy
from components.envs.weave.settings import Blocks, MemorySettings, Search, TutorSettings
from components.envs.weave.worlds import GRADED, WORLDS
from components.io.bad_records import BadRecord
from components.io.text_files import read_text, user_path
from components.logs.trace import WRITTEN, Block, read_traces
from components.sandbox import Limits, bubblewrap
from components.types import ChatModel, Episode, Problem

SOUND = "sound_actions"

_DATA = Path(__file__).parents[3] / "data"
# The example tick in the first file calls none of the task's tools. The second file has no tick.
_BUILT_IN = dict.fromkeys(WORLDS, _DATA / "bootstrap.txt")
_BUILT_IN |= dict.fromkeys(GRADED, _DATA / "bootstrap_graded.txt")
_SEEDS = 10**6


class WeaveEnv(BaseEnv):
    """These defaults are what a stored run without the key meant. See `conf/env/weave.yaml`."""

    own_splits: ClassVar[bool] = True
    default_agent: ClassVar[str] = "components.agents.weave.WeaveAgent"

    # The tasks to train on, each a built-in name or the path of a bootstrap file. Only a graded
    # task can be in several splits, because its instances are divided among them.
    train_tasks: tuple[str, ...] = Field(("tictactoe", "cipher", "desk", "number"), min_length=1)
    # The tasks of the proxy bank.
    proxy_tasks: tuple[str, ...] = Field(("jugs", "lamps"), min_length=1)
    # The tasks of the held-out bank.
    held_out_tasks: tuple[str, ...] = Field(("repair", "maze", "towers"), min_length=1)
    # The levels of graded tasks that training plays, in equal shares. Banks have every level.
    train_levels: tuple[Level, ...] = Field(LEVELS, min_length=1)
    # The score is the share of tasks solved, or the share of actions that were sound.
    scored_by: Literal["solve_rate", "sound_actions"] = "sound_actions"

    max_turns: PositiveInt = 12  # The limit on each agent's ticks, after the bootstrap.
    seconds: PositiveFloat = 3600  # The time limit of an episode, including its subagents.
    max_depth: int = Field(3, ge=0, le=16)  # How deep subagents may be nested.
    max_subagents: int = Field(8, ge=0, le=256)  # The most subagents in one episode.
    # The model sees the bootstrap, and as many of the latest ticks as fit in this.
    context_tokens: PositiveInt = 4096
    shown_characters: PositiveInt = 1000  # An action's output is cut to this length.
    require_tool: bool = False  # The linters refuse an action that names none of the tools.
    blocks: Blocks = Blocks.model_validate({})
    search: Search = Search()
    memory: MemorySettings = MemorySettings()
    tutor: TutorSettings = TutorSettings()
    # With `none`, the model's code has all your rights. `sandbox=` is short for this key.
    sandbox: Literal["bubblewrap", "none"] = "bubblewrap"
    limits: Limits = Limits()

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = self._names()
        once = [*GRADED.keys() & names, *(name for name in names if name not in GRADED)]
        stems = [Path(name).stem for name in once]
        if twice := [stem for stem in stems if stems.count(stem) > 1]:
            raise ValueError(f"the task {twice[0]} is named twice; each belongs to one split")
        return self

    @property
    def metric(self) -> str:  # type: ignore[override]
        return self.scored_by

    def instructions(self) -> str:
        return ""  # The bootstrap's example takes the place of instructions.

    def check_ready(self) -> None:
        if self.sandbox == "bubblewrap":
            bubblewrap.find()

    def draw(self, rng: random.Random) -> Problem:
        return self.draw_from("train", rng)

    def draw_from(self, split: Split, rng: random.Random) -> Problem:
        name = rng.choice(getattr(self, f"{split}_tasks"))
        if name in GRADED:
            return _graded_problem(name, rng.choice(self._levels(split)), split, rng)
        return _problem(name, rng.randrange(_SEEDS))

    def draw_nth(self, split: Split, rng: random.Random, place: int) -> Problem:
        """If any kind is graded, the kinds take turns, and so do each one's levels."""
        names = getattr(self, f"{split}_tasks")
        if GRADED.keys().isdisjoint(names):
            return self.draw_from(split, rng)
        turn, at = divmod(place, len(names))
        if names[at] not in GRADED:
            return _problem(names[at], rng.randrange(_SEEDS))
        levels = self._levels(split)
        return _graded_problem(names[at], levels[turn % len(levels)], split, rng)

    def trivial_policies(self) -> dict[str, ChatModel]:
        return {"copying": CopyingPolicy()}

    def files(self) -> list[Path]:
        return [bootstrap_file(name) for name in self._names()]

    def for_scoring(self) -> Self:
        """Evaluates the model unaided, with one candidate for each block and no tutor."""
        blocks = {kind: block.model_copy(update={"candidates": 1}) for kind, block in self.blocks}
        alone = {"search": Search(budget=1, opened=0), "tutor": TutorSettings()}
        return self.model_copy(update={"blocks": Blocks(**blocks), **alone})

    def measure(self, episode: Episode) -> float:
        if self.scored_by == SOUND:
            return episode.scores.get(SOUND) or 0.0
        return float(episode.success)

    def subsets(self, episode: Episode) -> list[str]:
        kind, _, rest = episode.problem.partition("-")
        if kind in GRADED and kind in self.train_tasks and rest[:2] in ("1-", "2-", "3-"):
            return ["new instances", f"new instances at level {rest[0]}"]
        return ["new kinds"]

    def warnings(self) -> list[str]:
        risk = "with sandbox=none, the model's code can read, change and send whatever you can"
        return [risk] if self.sandbox == "none" else []

    def _levels(self, split: Split) -> tuple[Level, ...]:
        return self.train_levels if split == "train" else LEVELS

    def _names(self) -> list[str]:
        return [*self.train_tasks, *self.proxy_tasks, *self.held_out_tasks]


def graded_world(problem: Problem) -> GradedWorld | None:
    """Returns a fresh copy of the problem's instance, or None if its task is not graded."""
    named = json.loads(problem.text)
    kind = GRADED.get(named["task"])
    return kind(random.Random(named["seed"])) if kind else None


def _problem(name: str, seed: int, identity: str | None = None) -> Problem:
    text = json.dumps({"task": name, "seed": seed})
    return Problem(f"{Path(name).stem}-{identity or seed}", text)


def _graded_problem(name: str, level: Level, split: Split, rng: random.Random) -> Problem:
    """The answer decides the split, so no answer is in two. The id is KIND-LEVEL-ANSWER."""
    while True:
        world = GRADED[name](random.Random(seed := rng.randrange(_SEEDS)))
        if world.level == level and split_of(_problem(name, seed, world.identity())) == split:
            return _problem(name, seed, f"{level}-{world.identity()}")


def bootstrap_file(name: str) -> Path:
    if not (path := _BUILT_IN.get(name) or user_path(name)).is_file():
        raise RollforgeError(
            f"env: the task {name} is no bootstrap file, nor one of {', '.join(sorted(WORLDS))}"
        )
    return path


def read_bootstrap(name: str) -> tuple[Block, list[dict[str, Block]]]:
    """Returns a task's setup block, and for each example tick its blocks by type."""
    text = read_text(bootstrap_file(name), 1_000_000)
    return _bootstrap(text.replace("BUILT_IN", repr(name)) if name in WORLDS else text, name)


@lru_cache(maxsize=64)
def _bootstrap(text: str, name: str) -> tuple[Block, list[dict[str, Block]]]:
    found = list(read_traces(text, name))
    if len(found) != 1:
        raise RollforgeError(f"{name}: a bootstrap file holds one trace, and this has {len(found)}")
    if isinstance(found[0], BadRecord):
        raise RollforgeError(str(found[0]))
    setup, *rest = found[0][1].blocks
    if setup.type != "bootstrap":
        raise RollforgeError(f"{name}: the first block must be of type bootstrap, with def setup()")
    ticks: list[dict[str, Block]] = []
    for at, block in enumerate(rest, start=2):
        if block.type not in WRITTEN:
            kinds = ", ".join(WRITTEN)
            raise RollforgeError(f"{name}: block {at} is of type {block.type}; write only {kinds}")
        if not ticks or WRITTEN.index(block.type) <= max(map(WRITTEN.index, ticks[-1])):
            ticks.append({})
        ticks[-1][block.type] = block
    if missing := [at for at, tick in enumerate(ticks, start=1) if "action" not in tick]:
        raise RollforgeError(f"{name}: tick {missing[0]} has no action")
    return setup, ticks
