"""The agent for games: it shows the model an observation, and plays the reply, until the end."""

from collections.abc import Mapping

from components.common.errors import RollforgeError
from components.common.messages import Message
from components.common.seeds import derive_seed
from components.envs.base import Env, resolved
from components.sampling.endpoint import ContextFull
from components.types import POLICY, Agent, Attempt, ChatModel, Episode, Query, Turn


class GameAgent(Agent):
    plays = Env

    async def play(
        self, env: Env, attempt: Attempt, models: Mapping[str, ChatModel]
    ) -> list[Episode]:
        problem, choices = attempt.problem, env.choices()
        game = await resolved(env.start(problem))
        system = env.instructions() if self.instructions else ""
        history: list[Message] = [{"role": "system", "content": system}] if system else []
        turns: list[Turn] = []
        previous = None  # The game knows what it continues, which spares `reply` its search.
        success, end_reason = False, "turn_limit"
        for number in range(env.max_turns):
            state, observation = await resolved(game.state()), await resolved(game.observe())
            messages = [*history, {"role": "user", "content": observation}]
            seed = derive_seed(attempt.batch_seed, problem.id, attempt.index, number)
            try:
                reply = await models[POLICY].generate(
                    Query(messages, None, choices, seed, previous)
                )
            except ContextFull as error:
                if not turns:
                    raise RollforgeError(
                        f"the first prompt of problem {problem.id} does not fit: {error}. It "
                        f"begins {observation[:60]!r}"
                    ) from error
                end_reason = "context_full"
                break
            step = await resolved(game.act("<think>" * reply.starts_in_thinking + reply.text))
            messages.append(reply.message)
            new = tuple(messages[-2:] if turns else messages)
            turns.append(
                Turn(new, reply.prompt_ids, reply.completion, step.reward, state, step.valid)
            )
            success = step.success
            if step.done:
                end_reason = "done"
                break
            if self.context == "history":
                history, previous = messages, reply
        return [attempt.episode(turns, success, end_reason)]
