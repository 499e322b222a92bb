"""An episode from its bootstrap to its trace, and the agent that the common path plays with."""

import json
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from components.agents.env_loop import AgentSettings
from components.agents.weave.scribe import Scribe
from components.agents.weave.ticks import Ticker
from components.agents.weave.workshop import Workshop
from components.common.errors import RollforgeError
from components.common.seeds import derive_seed
from components.common.together import together
from components.envs.weave.env import SOUND, WeaveEnv, read_bootstrap
from components.logs.trace import BOOTSTRAP, NO_TOOL, RAISED, REFUSED, WRITTEN, Block, Trace
from components.logs.trace_chat import episodes
from components.models.chat import Chat
from components.sampling.endpoint import EndpointError
from components.sampling.voices import SamplerVoice, Voice
from components.sandbox import Folder
from components.types import Episode, Problem, Sampler

_OUTCOME_WEIGHT = 0.6  # Over a half, so that any success is above 0 and any failure below.
_AT_ONCE = 32  # Episodes whose contexts a sampler's cache holds together.


async def play(
    env: WeaveEnv,
    problem: Problem,
    voice: Voice,
    seed: int,
    value: str | None = None,
    clock: Callable[[], float] = time.monotonic,
) -> Trace:
    """Only a bootstrap that fails is an error. If the endpoint does, the trace has no reward."""
    named = json.loads(problem.text)
    scribe, error = Scribe(env, voice, random.Random(seed), value), None
    with Folder() as folder:
        shop = Workshop(env, folder, named["seed"], clock)
        ticker = await _bootstrap(path := named["task"], shop, scribe)
        try:
            await ticker.run()
        except EndpointError as fault:
            shop.root.ending, error = "endpoint_error", str(fault)
    if shop.root.ending == "context_full":
        error = ticker.error
        if not any(b.type in WRITTEN and BOOTSTRAP not in b.tags for b in scribe.blocks):
            raise RollforgeError(f"{path}: the model has no room to write: {error}")
    rewards = {
        node.name: _reward(node.ending, [b for b in scribe.blocks if b.subagent == node.name])
        for node in shop.root.walk()
    }
    facts = {
        "id": problem.id,
        "task_id": problem.id,
        "task_type": Path(named["task"]).stem,
        "reward": rewards.pop(shop.root.name),
        "subagent_rewards": rewards,
        "end_reason": shop.root.ending,
        "error": error,
        "problem_map": shop.root.problem_map(),
    }
    return Trace(scribe.blocks, {key: v for key, v in facts.items() if v not in (None, {})})


async def _bootstrap(path: str, shop: Workshop, scribe: Scribe) -> Ticker:
    setup, ticks = read_bootstrap(path)
    root = shop.root
    ticker = Ticker(root, shop, scribe)
    ran = await ticker.execute(setup.body, "setup", tools=shop.setup_tools(), writable=True)
    if ran.error or not root.contract.task:
        cause = ran.error or "it sets no task; call task(...), or use(...) a built-in one"
        raise RollforgeError(f"{path}: setup() failed: {cause}")
    scribe.add(root, "bootstrap", f"Tools:\n{shop.manual(root)}", tags=(BOOTSTRAP,))
    for at, tick in enumerate(ticks):
        await ticker.tick(scribe.env.max_turns + len(ticks) - at, tick)
        if ticker.error:
            raise RollforgeError(f"{path}: tick {at + 1} failed: {ticker.error}")
    if root.ending == "done" or (shop.world and shop.world.solved is not None):
        raise RollforgeError(f"{path}: its ticks end the task, and leave the model nothing to do")
    return ticker


def action_shares(blocks: Sequence[Block]) -> dict[str, float | None]:
    """Of the model's actions: those that were sound, and those that fell short in each way."""
    tags = [b.tags for b in blocks if b.type == "action" and BOOTSTRAP not in b.tags]
    faults, count = (REFUSED, RAISED, NO_TOOL), max(1, len(tags))
    sound = sum(set(faults).isdisjoint(own) for own in tags)
    return {SOUND: sound / count, **{f: sum(f in own for own in tags) / count for f in faults}}


def _reward(ending: str | None, blocks: Sequence[Block]) -> float | None:
    """None where the agent was cut short by something else."""
    if ending in (None, "endpoint_error", "overtaken"):
        return None
    if ending == "out_of_time":
        return -1.0
    outcome, sound = 1 if ending == "done" else -1, action_shares(blocks)[SOUND] or 0.0
    return round(_OUTCOME_WEIGHT * outcome + (1 - _OUTCOME_WEIGHT) * (2 * sound - 1), 6)


@dataclass(frozen=True)
class WeaveAgent:
    """Its episodes have no token ids: blocks that a search picked suit no policy gradient."""

    env: WeaveEnv
    settings: AgentSettings
    chat: Chat
    sampler: Sampler

    async def rollout(
        self,
        problems: Sequence[Problem],
        episodes: int,
        temperature: float,
        seed: int,
        policy_version: int = 0,
    ) -> list[Episode]:
        jobs = [(group, index) for group in range(len(problems)) for index in range(episodes)]
        played: list[Episode] = []
        for at in range(0, len(jobs), _AT_ONCE):
            began, batch = time.monotonic(), jobs[at : at + _AT_ONCE]
            some = await together(
                self._play(problems[g], g, i, temperature, seed) for g, i in batch
            )
            seconds = (time.monotonic() - began) / len(batch)
            played += [replace(e, seconds=seconds, policy_version=policy_version) for e in some]
        return played

    async def _play(
        self, problem: Problem, group: int, index: int, temperature: float, seed: int
    ) -> Episode:
        voice = SamplerVoice(self.chat, self.sampler, temperature, group)
        trace = await play(self.env, problem, voice, derive_seed(seed, problem.id, index))
        episode = episodes(trace)[0].episode(group, index)
        return replace(episode, scores=action_shares(trace.blocks), error=trace.facts.get("error"))
