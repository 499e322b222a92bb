"""The types that every recipe is made of. Read this file first.

An `Agent` plays a problem by talking to a `ChatModel`, which draws tokens from a `Sampler`. The
result is an `Episode`, which a `Judge` scores. `Batches` gives the learner each step's examples,
a `Loss` says what to minimise on them, and every stored result is an `Artifact`.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

from pydantic import BaseModel, Field, PositiveInt, model_validator

from components.common.errors import RollforgeError
from components.common.interrupt import Interrupt, Interrupted
from components.common.messages import Message, ToolSchema, text_of
from components.common.seeds import derive_seed
from components.common.settings import Settings

if TYPE_CHECKING:  # Reading a config must not import torch, which takes seconds.
    from torch import Tensor

Ids = tuple[int, ...]

POLICY = "policy"  # The role of the model in a recipe that has only one.
REWARD_PART = "rewards/"  # An episode's score of this name and a function's is that one's reward.


# Episode


@dataclass(frozen=True, slots=True)
class Problem:
    id: str  # Equal for problems that are the same in substance. Its hash decides the split.
    text: str  # All that the env needs to start the problem.


@dataclass(frozen=True, slots=True)
class Mask:
    """A set of token ids that is too large to list, such as those that a JSON string may hold."""

    bits: bytes  # Id i is in the set if bit i % 8 of byte i // 8 is set, counted from the lowest.


Allowed = Ids | Mask | None  # The ids that one position of a reply can take. None allows all.


@dataclass(frozen=True, slots=True)
class Completion:
    """The tokens that a sampler drew, including the stop token if there was one."""

    ids: Ids
    logprobs: tuple[float, ...]
    finish_reason: Literal["stop", "length"]
    allowed: tuple[Allowed, ...] | None = None  # For each position, if the reply was constrained.
    table: tuple[float, ...] = ()  # If it was asked for: the log-probs of the last draw's choices.
    # If they were asked for: each position's likeliest ids, with their log-probs.
    likeliest: tuple[dict[int, float], ...] = ()

    def drawn(self) -> list[int]:
        """The positions where the policy had a choice. Forced tokens are not trained on."""
        allowed = self.allowed or (None,) * len(self.ids)
        return [i for i, ids in enumerate(allowed) if not isinstance(ids, tuple) or len(ids) > 1]


NO_COMPLETION = Completion((), (), "stop")


@dataclass(frozen=True, slots=True)
class Turn:
    """One reply of the model, with the exact token ids that it was sampled from."""

    messages: tuple[Message, ...]  # New in this turn. Only the last turn has any after its reply.
    prompt_ids: Ids
    completion: Completion
    reward: float
    state: str | None = None  # Turns that began in the same situation share this key.
    valid: bool = True  # Whether the env understood the reply.
    # These serve a teacher, and are not stored. `chat` is all that the model saw, and its reply.
    chat: Sequence[Message] = field(default=(), compare=False, repr=False)
    choices: Sequence[str] | None = field(default=None, compare=False, repr=False)
    token_advantages: tuple[float, ...] = ()  # For each drawn token: added to the turn's advantage.

    @classmethod
    def without_ids(cls, messages: Sequence[Message], reward: float = 0.0) -> "Turn":
        return cls(tuple(messages), (), NO_COMPLETION, reward)


@dataclass(frozen=True, slots=True)
class Episode:
    """One attempt at a problem, by one role's model."""

    problem: str
    group: int  # The episodes of one problem in a batch form a group.
    index: int  # Within the group.
    turns: tuple[Turn, ...]
    success: bool
    end_reason: str  # Such as "done", "turn_limit" or "context_full".
    role: str = POLICY
    policy_version: int = 0  # How many steps the weights that played it had been trained.
    scores: dict[str, float | None] = field(default_factory=dict)  # None: the judge gave none.
    failures: dict[str, str] = field(default_factory=dict)  # By score: why the judge failed.
    has_outcome: bool = True  # False if the result is unknown, whatever `success` and rewards say.
    task_type: str | None = None
    tools: tuple[ToolSchema, ...] = ()
    error: str | None = None  # Details of `end_reason`.
    tokens: int = 0  # Of every prompt and reply, if the agent counted them.
    seconds: float | None = field(default=None, compare=False)
    # For judges: the columns of the dataset's row that it played, if any. They are not stored.
    row: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @property
    def is_set_aside(self) -> bool:
        """Whether a fault ended it. It is then counted under its `end_reason`, and never judged."""
        return not self.has_outcome and self.error is not None

    @property
    def reward_parts(self) -> dict[str, float | None]:
        """What each of several reward functions gave. None means that one did not apply."""
        parts = (name for name in self.scores if name.startswith(REWARD_PART))
        return {name.removeprefix(REWARD_PART): self.scores[name] for name in parts}

    @property
    def messages(self) -> list[Message]:
        return [message for turn in self.turns for message in turn.messages]

    @property
    def env_return(self) -> float:
        return sum(turn.reward for turn in self.turns)


# Sampler


class Matcher(Protocol):
    """Follows one reply through a grammar."""

    def allowed(self) -> Ids | Mask:
        """Returns the ids that may come next. With none, the reply cannot go on."""

    def append(self, token: int) -> None: ...


@dataclass(frozen=True, slots=True)
class Request:
    """Every setting of one draw. Nothing is filled in from the model's generation config."""

    prompt: Ids
    seed: int
    temperature: float  # 0 takes the likeliest token.
    max_tokens: int
    stop_ids: frozenset[int]
    choices: tuple[Ids, ...] | None = None  # Whole replies, each ending with a stop id.
    group: int = 0  # Requests of one group share prefixes. It never changes a draw.
    banned: Ids = ()  # Never drawn in a free reply. The learner does not correct for this.
    tabled: bool = False  # With `choices`: fill in `Completion.table`.
    openings: tuple[Ids, ...] | None = None  # The reply starts with one of these, and is then free.
    grammar: Callable[[], Matcher] | None = None  # Only the transformers sampler follows one.
    likeliest: int = 0  # How many ids to list at each position of `Completion.likeliest`.


class Sampler(Protocol):
    """Token ids in; token ids and their log-probs out."""

    async def sample(self, request: Request) -> Completion: ...


# ChatModel


@dataclass(slots=True)
class Reply:
    """An assistant message, with its exact prompt and completion ids if they are known."""

    message: Message
    prompt_ids: Ids = ()
    completion: Completion = NO_COMPLETION
    tokens: int = 0  # The number of tokens in the prompt and the reply together.
    truncated: bool = False
    written: str | None = None  # The whole reply, if the model writes thinking in <think> tags.
    malformed_call: bool = False  # True if it began a tool call that could not be parsed.
    context: Any = None  # What the model needs to continue this chat without re-encoding it.
    new_messages: tuple[Message, ...] = ()  # This reply, and the messages since the one before.
    logprobs: Sequence[dict[str, Any]] = ()  # If a `Form` asked: each token's, in OpenAI's shape.
    chat: Sequence[Message] = ()  # Every message, up to this reply.
    choices: Sequence[str] | None = None

    @property
    def text(self) -> str:
        return text_of(self.message)

    @property
    def full_text(self) -> str:
        """The text after its thinking in `<think>` tags, for envs and reward functions."""
        thought = self.message.get("reasoning_content")
        return self.written or (f"<think>{thought}</think>" if thought else "") + self.text

    def turn(self, reward: float = 0.0, state: str | None = None, valid: bool = True) -> Turn:
        sampled = self.new_messages, self.prompt_ids, self.completion
        return Turn(*sampled, reward, state, valid, self.chat, self.choices)


@dataclass(frozen=True, slots=True)
class Form:
    """What a call of OpenAI's API may ask of its reply, besides messages and tools."""

    may_call: bool = True  # If false, the tools are shown, but no call is parsed out of the text.
    must_call: tuple[str, ...] = ()  # The reply is a call of one of the tools with these names.
    schema: dict[str, Any] | None = None  # A reply that is not a call is JSON of this schema.
    strict: bool = False  # If false, the schema's keywords that cannot be enforced are skipped.
    stop: tuple[str, ...] = ()
    top_logprobs: int | None = None  # None asks for no log-probs, and 0 for the sampled tokens'.
    template_kwargs: Mapping[str, Any] = field(default_factory=dict, repr=False)


@dataclass(slots=True)
class Query:
    """What one reply is sampled from. `ChatModel.reply` fills in `seed` and `previous`."""

    messages: Sequence[Message]
    tools: Sequence[ToolSchema] | None
    choices: Sequence[str] | None
    seed: int
    previous: Reply | None  # The last reply of this model among `messages`.
    # If that is not known: the replies that it may be. The longest that the prompt extends is used.
    earlier: Sequence[Reply] = ()
    form: Form | None = None


@dataclass(frozen=True, slots=True)
class Draft:
    """The start of a reply, or a whole one, which `ChatModel.extend` writes piece by piece."""

    text: str = ""
    finished: bool = False
    ids: Ids = ()


class ChatModel(ABC):
    """Messages and tools in; a reply out. Open it with `async with` before calling it.

    A call raises `ContextFull` if the chat is too long, and `EndpointError` if an endpoint fails.
    """

    lockstep = False  # True if its sampler waits until every episode has asked, to repeat exactly.

    def __init__(
        self,
        serving: AbstractAsyncContextManager[Any] | None = None,
        temperature: float = 1.0,
        max_tokens: int = 400,
    ) -> None:
        """Opening the model enters `serving`, which gives its `backend`: a sampler or endpoint."""
        self._serving = serving or nullcontext()
        self.temperature, self.max_tokens = temperature, max_tokens
        self.metrics: dict[str, float] = {}  # The sampler's figures, filled in on exit.
        self.group, self.seed = 0, 0
        self._calls = 0
        self._chats: list[tuple[list[Message], Reply]] = []

    async def __aenter__(self) -> Self:
        self.backend = await self._serving.__aenter__()
        return self

    async def __aexit__(self, *error: Any) -> None:
        await self._serving.__aexit__(*error)

    def for_attempt(self, group: int, seed: int = 0) -> Self:
        """Returns a copy that shares the open model, and has its own seeds and chat history."""
        own = copy.copy(self)
        own.group, own.seed, own._calls, own._chats = group, seed, 0, []
        return own

    async def reply(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSchema] | None = None,
        choices: Sequence[str] | None = None,
    ) -> Reply:
        """Samples the next message. With `choices`, its text is one of them.

        Thinking is parsed out of the text, and so are calls with `tools`, even an empty list. If
        `messages` continue an earlier call and its reply, those keep the ids that were sampled.
        """
        known, previous = 0, None
        for chat, earlier in self._chats:
            if known < len(chat) < len(messages) and chat == list(messages[: len(chat)]):
                known, previous = len(chat), earlier
        seed = derive_seed(self.seed, self._calls)
        self._calls += 1
        reply = await self.generate(Query(messages, tools, choices, seed, previous))
        reply.new_messages = (*messages[known:], reply.message)
        chat = [*messages, reply.message]
        reply.chat, reply.choices = chat, choices
        self._chats.append((chat, reply))
        return reply

    @abstractmethod
    async def generate(self, query: Query) -> Reply: ...

    # Only agents that search over replies, such as weave, need the four methods below.

    async def extend(self, messages: list[Message], seed: int, tokens: int, start: Draft) -> Draft:
        """Continues the partial reply `start` by up to `tokens` tokens."""
        raise NotImplementedError

    def prefill(self, text: str) -> Draft | None:
        """Returns `text` as a start for `extend`, or None if this model cannot continue one."""
        return None

    async def log_odds(self, messages: list[Message]) -> float | None:
        """Returns log P("yes") - log P("no") for the next reply, or None if that is unknown."""
        return None

    def fits(self, messages: list[Message], spare: int, limit: int) -> bool:
        """Whether the chat and `spare` more tokens fit both in `limit` and in the context."""
        return True


# Agent


@dataclass
class Attempt:
    """One play of one problem, and its place in the batch."""

    problem: Problem
    group: int
    index: int
    batch_seed: int
    policy_version: int = 0
    result: Any = None  # `Agent.play` may leave a value here for `Agent.finish_batch`.
    error: str | None = None  # Set if an error escaped from `Agent.play`.

    @property
    def seed(self) -> int:
        """A seed that depends on neither the batch's other problems nor their order."""
        return derive_seed(self.batch_seed, self.problem.id, self.index)

    def episode(
        self,
        turns: Sequence[Turn],
        success: bool | None = None,
        end_reason: str = "done",
        **fields: Any,
    ) -> Episode:
        """Builds this attempt's episode. By default, a positive return counts as a success."""
        return Episode(
            self.problem.id,
            self.group,
            self.index,
            tuple(turns) or (Turn.without_ids(()),),
            sum(turn.reward for turn in turns) > 0 if success is None else success,
            end_reason,
            policy_version=self.policy_version,
            **fields,
        )


class Agent(Settings):
    """A problem and a `ChatModel` for each role in; episodes out. Its fields are its settings."""

    plays: ClassVar[type] = object  # The base class of the envs that it can play.
    max_concurrent: ClassVar[int | None] = None  # Limits how many attempts are played at once.

    # A game's prompt holds the current observation alone, or the whole history.
    context: Literal["state", "history"] = "state"
    instructions: bool = True  # If false, the env's system prompt is left out.
    max_new_tokens: PositiveInt = 400  # The longest free-text reply.

    @abstractmethod
    async def play(
        self, env: Any, attempt: Attempt, models: Mapping[str, ChatModel]
    ) -> list[Episode]:
        """Plays `attempt.problem`, and returns an episode for each of `models`."""

    async def finish_batch(
        self,
        env: Any,
        attempts: Sequence[Attempt],
        played: list[list[Episode]],
        context: "JudgeContext",
    ) -> list[list[Episode]]:
        """Override this to compute rewards for all attempts at once, after they have ended."""
        return played

    def attempts_at_once(self, concurrency: int) -> int | None:
        """How many attempts are played at once, given `rollout.concurrency`. None means all."""
        return self.max_concurrent

    def check(self, env: Any) -> None:
        """Raises ValueError if this agent cannot play `env`."""
        if not isinstance(env, self.plays):
            wanted = f"{type(self).__name__} plays a subclass of {self.plays.__name__}"
            raise ValueError(f"{wanted}, and {type(env).__name__} is not one")

    def for_scoring(self) -> Self:
        """Returns the agent to evaluate with, without settings that only serve training."""
        return self


# Judge

Group = Sequence[Episode]


@dataclass(frozen=True, slots=True)
class Failure:
    """Stands in for a score. It is stored as null with its reason, and never counted as 0."""

    reason: str


Scores = Mapping[str, float | Failure | None]  # None: the judge has nothing to base a score on.


@dataclass
class JudgeContext:
    """The services that judges use during one step or one set of logs, and a count of failures."""

    cache: Path | None = None  # A folder for verdicts that cost money.
    interrupt: Interrupt = field(default_factory=Interrupt)
    # Gives a local model's log-odds of "yes" after each chat. Passed in, because it needs torch.
    ask_model: Callable[[Any, list[list[Message]], Interrupt], list[Any]] | None = None
    # If set, it replaces the judge's own `score_groups`, to run it on a cluster.
    spread: Callable[["JudgeContext", Sequence[Group]], list[Sequence[Scores]]] | None = None
    judged: int = 0
    failed: int = 0
    first_failure: str | None = None

    def check(self, limit: float, at_least: int = 0) -> None:
        """Raises if failures exceed the share `limit` of `max(judged, at_least)` episodes."""
        if self.failed > limit * max(self.judged, at_least) + 1e-9:
            raise RollforgeError(
                f"the judge failed on {self.failed} of {self.judged} episodes, and "
                f"judge.max_failure_share is {limit:g}. The first failure: {self.first_failure}"
            )


class Judge(Settings):
    """A group of episodes in; named scores out. Its fields are its settings."""

    not_in_cache_key: ClassVar[tuple[str, ...]] = ("max_failure_share",)

    # The run stops if more than this share of a step's episodes, or of the logs, get no score.
    max_failure_share: float = Field(0.2, ge=0, le=1)

    @abstractmethod
    def score(self, group: Group) -> Sequence[Scores]:
        """Scores for each episode. Training uses the one named `reward`."""

    def score_groups(
        self, groups: Sequence[Group], context: JudgeContext
    ) -> list[Sequence[Scores]]:
        """Override this if scoring many groups at once is faster."""
        return [self._score_or_fail(group) for group in groups]

    def compares(self) -> bool:
        """Whether a score may depend on the rest of the group. If not, logs need no sorting."""
        return True

    def _score_or_fail(self, group: Group) -> Sequence[Scores]:
        try:
            return self.score(group)
        except (RollforgeError, Interrupted):
            raise
        except Exception as error:
            return [{"reward": Failure(f"{type(error).__name__}: {error}")}] * len(group)


# Batches


@dataclass(frozen=True)
class Batch:
    """What one role learns from in one step. Rollout, judge and filter each fill in a part."""

    episodes: Sequence[Episode] = ()  # Empty for examples that were made from logs.
    minibatches: Sequence[Sequence[Any]] = ()  # The learner's `Example`s for each optimizer step.
    problems: Sequence[str] = ()  # Their ids, so that an export knows what it was trained on.
    sequences: Sequence[Ids] = ()  # Some real token sequences, to validate the export with.
    waiting: Sequence[Any] = ()  # The problems that are to come back, which a checkpoint keeps.
    metrics: dict[str, float] = field(default_factory=dict)


class Batches(Settings):
    """Each step's data: played now, read from logs, or sent by a swarm's clients.

    Its fields are all that decides that data, and so are a part of training's cache key.
    """

    @abstractmethod
    def stream(
        self, models: Mapping[str, Any], steps: range
    ) -> Generator[dict[str, Batch], None, None]:
        """Yields a batch for each trained role at each of `steps`. `models` are the live ones."""


# Loss

Aggregation = Literal["token-mean", "seq-mean-token-mean", "seq-mean-token-sum"]


@dataclass(frozen=True)
class TokenBatch:
    """The input of a loss: flat tensors, with one entry for each token that is trained on.

    It holds the part of a minibatch that fits in one pass. A sequence is one turn of an episode,
    one window of a log, or one side of a preference pair. Sequences and pairs are never split.
    """

    logprobs: "Tensor"  # Only this, `entropies` and `kl_from_uniform` carry gradients.
    entropies: "Tensor"
    # Each token's sequence, counted from 0. Pair i has the chosen 2i and the rejected 2i + 1.
    sequence: "Tensor"
    advantages: "Tensor"  # These and `old_logprobs` are 0 for logs and pairs.
    old_logprobs: "Tensor"  # The policy's log-probs before this update: PPO's denominator.
    sampler_logprobs: "Tensor | None" = None  # Set only if vLLM or older weights sampled.
    reference: "Tensor | None" = None  # Read it through `reference_logprobs`.
    kl_from_uniform: "Tensor | None" = None  # Among a token's `choices`, and 0 if it had none.

    @property
    def reference_logprobs(self) -> "Tensor":
        """The log-probs of the policy that training started from."""
        if self.reference is None:
            raise RollforgeError("to read reference_logprobs, a loss must define needs_reference")
        return self.reference

    def sequence_sum(self, values: "Tensor") -> "Tensor":
        """Sums `values` in each sequence. `result[tokens.sequence]` spreads the sums back out."""
        if not values.is_mps:  # An Apple GPU has no float64.
            values = values.double()  # A long sum in float32 would lose digits.
        return values.new_zeros(int(self.sequence[-1]) + 1).index_add(0, self.sequence, values)

    def sequence_mean(self, values: "Tensor") -> "Tensor":
        return self.sequence_sum(values) / self.sequence.bincount()


# A loss for each token, and metrics. The mean of a metric's values is logged as `train/<name>`.
LossOutput = tuple["Tensor", dict[str, "Tensor"]]


class Loss(Settings):
    """Per-token arrays in; a loss for each token and metrics out. Its fields are its settings.

    The learner averages the tokens' losses over the whole minibatch, so the gradient does not
    depend on the token budget or on the number of processes. A loss on whole sequences or pairs
    gives its value to each of their tokens, and every pair then counts equally.
    """

    learns_from: ClassVar[Literal["rollouts", "logs", "pairs"]] = "rollouts"
    uses_dropout: ClassVar[bool] = False

    # How the tokens' losses are averaged. As in verl, a `seq` is a whole episode.
    aggregation: Aggregation = "token-mean"

    @abstractmethod
    def compute(self, tokens: TokenBatch) -> LossOutput: ...

    def needs_reference(self) -> bool:
        """Whether `compute` reads `reference_logprobs`, which cost an extra forward pass."""
        return False

    @model_validator(mode="after")
    def _check_aggregation(self) -> Self:
        if self.learns_from != "rollouts" and self.aggregation != "token-mean":
            raise ValueError(f"aggregation is for losses on rollouts, not on {self.learns_from}")
        return self


# Artifact


class Artifact(BaseModel, frozen=True):
    """A folder in the store, such as a checkpoint or a bank, named by the hash of its contents."""

    digest: str  # Of the kind, the parents and the files.
    kind: str
    parents: tuple[str, ...]
    info: dict[str, Any] = {}  # Small facts that outlive the files. Not part of the digest.

    @property
    def sources(self) -> tuple[str, ...]:
        """Its parents and `info["from"]`, an artifact it was made from that its digest omits."""
        return (*self.parents, self.info["from"]) if "from" in self.info else self.parents
