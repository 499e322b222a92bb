"""Scores a model on logs that it did not train on, for runs that have no env to play."""

import json
from collections.abc import Iterable, Iterator, Sequence

import torch

from components.common.interrupt import Interrupt
from components.common.messages import Message, ToolSchema, arguments_of
from components.common.seeds import EVALUATION_SEED
from components.common.together import together
from components.learning.dataset import ExampleWriter
from components.learning.packing import fold
from components.learning.scoring import score_targets
from components.learning.settings import ExampleSettings
from components.learning.windows import Window, encode
from components.logs.trajectory import Trajectory
from components.sampling.loaded import LoadedModel
from components.types import Completion, Ids, Problem, Request

_SLACK_TOKENS = 32  # A prediction may be this much longer than the logged reply.


class LogScorer:
    def __init__(
        self, model: LoadedModel, example_settings: ExampleSettings, interrupt: Interrupt
    ) -> None:
        self.model, self.settings, self.interrupt = model, example_settings, interrupt
        self._examples = ExampleWriter(model.chat, example_settings)

    def outcomes(self, bank: Sequence[Problem]) -> list[float]:
        """Returns each log's loss or, for pairs, 1 where the chosen side has the lower loss."""
        values = []
        for log in map(_trajectory, bank):
            if not self.settings.pairs:
                values.append(self._loss(self._examples.windows(log.messages, log.tools)))
            else:
                chosen, rejected = (self._loss([side]) for side in self._examples.sides(log) or ())
                values.append(float(chosen < rejected))
        return values

    def next_calls(self, bank: Sequence[Problem], most: int) -> dict[str, list[float]]:
        """Checks whether greedy decoding makes the logged tool calls, in up to `most` replies."""
        chat = self.model.chat
        cases = [case for log in map(_trajectory, bank) for case in self._cases(log)]
        cases = cases[:: -(-len(cases) // most) or 1]

        async def predict() -> list[Completion]:
            async with self.model.engine.serve({}) as sampler:
                requests = (
                    Request(ids, EVALUATION_SEED, 0.0, room, chat.stop_ids)
                    for ids, room, *_ in cases
                )
                return await together(map(sampler.sample, requests))

        found: dict[str, list[float]] = {"next_call": [], "next_tool": []}
        replies = self.interrupt.run(predict())
        for (ids, _, tools, logged), reply in zip(cases, replies, strict=True):
            expected, predicted = _calls(logged), _calls(chat.parse(ids, reply, tools))
            found["next_call"].append(float(predicted == expected))
            found["next_tool"].append(float([c[0] for c in predicted] == [c[0] for c in expected]))
        return found

    def _cases(self, log: Trajectory) -> Iterator[tuple[Ids, int, list[ToolSchema], Message]]:
        limit = self._examples.limit
        for sequence in encode(self.model.chat, log.messages, log.tools):
            for start, end, message in sequence.replies:
                if message.get("tool_calls") and any(sequence.weights[start:end]):
                    room = min(end - start + _SLACK_TOKENS, limit // 3)
                    yield sequence.context(start, limit, room), room, log.tools, message

    @torch.no_grad()
    def _loss(self, windows: Iterable[Window]) -> float:
        """Returns the unweighted mean loss of the tokens that would be trained on."""
        logprobs: list[float] = []
        for window in windows:
            self.interrupt.check()
            for pack in fold([window.example()], 0):
                logprobs += score_targets(self.model.policy, pack, 1.0)[0].tolist()
        return -sum(logprobs) / len(logprobs)


def _trajectory(problem: Problem) -> Trajectory:
    return Trajectory(**json.loads(problem.text))


def _calls(reply: Message) -> list[tuple[str, str]]:
    """Returns the reply's calls in a form that ignores their order and their JSON's layout."""
    calls = reply.get("tool_calls", ())
    return sorted(
        (c["function"]["name"], json.dumps(arguments_of(c), sort_keys=True)) for c in calls
    )
