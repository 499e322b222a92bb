"""Calls a user's env, reward or agent before any model is loaded, to show a mistake at once."""

import re

from components.agents.play import play_batch
from components.common.errors import RollforgeError
from components.common.user_code import PlayLimits
from components.envs.base import BaseEnv
from components.envs.splits import training_problems
from components.sampling.endpoint import ContextFull
from components.types import POLICY, Agent, ChatModel, Completion, Query, Reply

_REPLIES = ("42", "Yes", "<think>It is 1.</think><answer>1</answer>")
# A made-up reply may upset code that a model's would not. These errors seldom depend on the reply.
_MISTAKE = re.compile(r"(Type|Key|Name|Attribute|Import|ModuleNotFound)Error: (?!.*NoneType)")


class StandIn(ChatModel):
    """Gives one made-up reply, and then ends the episode by saying that its context is full."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text
        self.gave_free_text: list[bool] = []  # For each call. The copy for an attempt shares it.

    async def generate(self, query: Query) -> Reply:
        # No made-up text would do for a call that needs a tool's arguments, or JSON of a schema.
        needs_json = query.form and (query.form.must_call or query.form.schema is not None)
        if self.gave_free_text or needs_json:
            raise ContextFull("the trial is over")
        self.gave_free_text.append(not query.choices)
        text = query.choices[0] if query.choices else self._text
        return Reply({"role": "assistant", "content": text}, (0,), Completion((0,), (0.0,), "stop"))


async def try_out(agent: Agent, env: BaseEnv, limits: PlayLimits) -> None:
    """Raises if several problems fail in the same way, and that is not the replies' doing."""
    errors, replies_may_matter = [], False
    problems = training_problems(env, len(_REPLIES), seed=0, step=1)
    for problem, model in zip(problems, map(StandIn, _REPLIES), strict=False):
        played = await play_batch(agent, env, [problem], {POLICY: model}, 1, 0, limits=limits)
        episode = played[0][0]
        if not episode.is_set_aside or episode.end_reason in ("context_full", "timeout"):
            return
        errors.append(str(episode.error))
        replies_may_matter |= any(model.gave_free_text)
    causes = {error.partition("\n")[0] for error in errors}
    if not replies_may_matter or (len(causes) == 1 and _MISTAKE.match(errors[0])):
        raise RollforgeError(
            f"a trial before training failed on {len(errors)} problems: {errors[0]}"
        )
