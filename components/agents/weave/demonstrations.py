"""Traces that a program writes, for a model that solves too few tasks to learn from its own."""

from pydantic import Field, NonNegativeInt

from components.agents.weave.episode import play
from components.common.errors import RollforgeError
from components.common.settings import Settings
from components.envs.splits import training_problems
from components.envs.weave import WeaveEnv
from components.envs.weave.env import graded_world
from components.envs.weave.graded import Level
from components.envs.weave.programs import Demonstrator
from components.envs.weave.worlds import GRADED
from components.logs.trace import Trace
from components.types import Problem


class DemonstrationSettings(Settings):
    # How many training instances a program solves, as the traces of round 1. With 0, the model
    # writes them.
    tasks: NonNegativeInt = 0
    # The levels of the tasks that are demonstrated.
    levels: tuple[Level, ...] = Field((1, 2), min_length=1)


def to_demonstrate(env: WeaveEnv, settings: DemonstrationSettings, seed: int) -> list[Problem]:
    """Returns training problems, in equal shares of the graded kinds and the settings' levels."""
    if not (kinds := tuple(name for name in env.train_tasks if name in GRADED)):
        return []
    narrowed = env.model_copy(update={"train_tasks": kinds, "train_levels": settings.levels})
    return training_problems(narrowed, settings.tasks, seed, step=0)


async def demonstrate(env: WeaveEnv, problem: Problem) -> Trace:
    """Plays the problem's solution through the linters, the sandbox and the task's own check."""
    world = graded_world(problem)
    assert world
    trace = await play(env.for_scoring(), Demonstrator(world.solution), problem, seed=0)
    if (ending := trace.facts["end_reason"]) != "done":
        causes = [block.body for block in trace.blocks if block.type == "error"]
        if len(world.solution) > env.max_turns:
            causes = [f"it needs env.max_turns={len(world.solution)}"]
        raise RollforgeError(
            f"the demonstration of {problem.id} failed: {causes[0] if causes else ending}. "
            "To train without any, set demonstrations.tasks=0"
        )
    trace.facts |= {"synthetic": True, "demonstration": True}
    return trace
