"""The updates that are timed. Both trainers get these texts, and replies of exactly this length."""

import random
from dataclasses import dataclass

LORA = {"rank": 16, "alpha": 32}
RATE = 1e-5
_WORDS = "the box is left of a wall and you can move up down or right to push it on one target"


@dataclass(frozen=True)
class Workload:
    prompts: int
    prompt_words: int  # Each is one token.
    group: int
    reply_tokens: int
    turns: int = 1
    observation_words: int = 0
    peer_batch: int = 2  # Episodes in one of TRL's training passes.
    token_budget: int = 512  # Tokens in one of ours.

    def texts(self):
        """They differ from the first word on, so only a group's own episodes share anything."""
        starts = sorted({*_WORDS.split(), "go", "now"})
        return [f"{starts[n]} {_words(self.prompt_words - 1, n)}" for n in range(self.prompts)]

    def observation(self, turn):
        return _words(self.observation_words, -turn)

    def reward(self, episode):
        """Groups are of even size, so no reward equals its group's mean."""
        return float(episode % self.group)


def _words(count, seed):
    return " ".join(random.Random(seed).choices(_WORDS.split(), k=count))


WORKLOADS = {
    "shared_prompt": Workload(prompts=2, prompt_words=170, group=16, reply_tokens=16),
    # With the two tokens that close a reply, an observation has 60.
    "multi_turn": Workload(
        1, 200, group=16, reply_tokens=16, turns=5, observation_words=58, token_budget=1024
    ),
    "no_sharing": Workload(prompts=8, prompt_words=8, group=2, reply_tokens=128, peer_batch=4),
}
