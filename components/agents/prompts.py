"""The agent for prompts: it samples one reply to each, and has the reward functions score them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from components.agents.faults import ends_the_run, finite, set_aside
from components.common.seeds import derive_seed
from components.common.together import together
from components.common.user_code import Hung, supervised
from components.envs.prompts import PromptsEnv
from components.envs.rewards import Answer, Reward
from components.types import (
    POLICY,
    REWARD_PART,
    Agent,
    Attempt,
    ChatModel,
    Episode,
    JudgeContext,
    Query,
    Turn,
)

Value = float | Exception | None  # None: the function does not apply.


class PromptAgent(Agent):
    plays = PromptsEnv

    async def play(
        self, env: PromptsEnv, attempt: Attempt, models: Mapping[str, ChatModel]
    ) -> list[Episode]:
        row = env.row(attempt.problem)
        chat, tools = env.chat(row), env.tools(row)
        if self.instructions and env.system_prompt and chat[0]["role"] != "system":
            chat.insert(0, {"role": "system", "content": env.system_prompt})
        seed = derive_seed(attempt.batch_seed, attempt.problem.id, attempt.index, 0)
        reply = await models[POLICY].generate(Query(chat, tools, None, seed, None))
        shown = reply.message if tools else {"role": "assistant", "content": reply.full_text}
        attempt.result = Answer(shown["content"], shown, reply.completion.ids)
        # Few-shot replies have no weight, in case this episode is ever trained on as a log.
        given = [m | {"weight": 0} if m["role"] == "assistant" else m for m in chat]
        turn = Turn((*given, reply.message), reply.prompt_ids, reply.completion, 0.0)
        return [attempt.episode([turn], tools=tuple(tools or ()), row=env.other_columns(row))]

    async def finish_batch(
        self,
        env: PromptsEnv,
        attempts: Sequence[Attempt],
        played: list[list[Episode]],
        context: JudgeContext,
    ) -> list[list[Episode]]:
        """A function in TRL's form is called once for each group. All calls run at once."""
        answered = [attempt for attempt in attempts if attempt.error is None]
        groups = [list(group) for _, group in groupby(answered, key=lambda a: a.group)]

        async def values_of(reward: Reward) -> list[Value]:
            batches = groups if reward.takes_batches else [[attempt] for attempt in answered]
            return await _values(env, reward, batches)

        by_attempt = zip(*await together(map(values_of, env.functions.values())), strict=True)
        return [
            own if attempt.error else [_rewarded(env, attempt, own[0], next(by_attempt))]
            for attempt, own in zip(attempts, played, strict=True)
        ]


async def _values(env: PromptsEnv, reward: Reward, batches: list[list[Attempt]]) -> list[Value]:
    """If a batch raises, each of its replies is tried alone, so that only the culprit is lost."""

    async def score(batch: list[Attempt]) -> list[Value]:
        answers, row = [attempt.result for attempt in batch], env.row(batch[0].problem)
        try:
            async with supervised():
                return list(await reward(answers, row, env.column, batch[0].policy_version))
        except Exception as error:
            if ends_the_run(error):
                raise
            if len(batch) == 1 or isinstance(error, Hung):
                return [error] * len(batch)
        return await _values(env, reward, [[attempt] for attempt in batch])

    return [value for values in await together(map(score, batches)) for value in values]


def _rewarded(
    env: PromptsEnv, attempt: Attempt, episode: Episode, values: Sequence[Value]
) -> Episode:
    parts: dict[str, float | None] = {}
    try:
        for name, value in zip(env.functions, values, strict=True):
            if isinstance(value, Exception):
                raise value
            parts[name] = None if value is None else finite(value, name)
        weighted = zip(env.reward_weights or [1.0] * len(parts), parts.values(), strict=True)
        applied = [weight * part for weight, part in weighted if part is not None]
        total = finite(sum(applied) if applied else None, " and ".join(parts))
    except Exception as error:
        return set_aside(episode, attempt.problem, error)
    return replace(
        episode,
        turns=(replace(episode.turns[0], reward=total),),
        success=total >= env.success_from,
        scores={REWARD_PART + name: part for name, part in parts.items()},
    )
