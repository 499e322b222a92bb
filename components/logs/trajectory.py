"""One run of an agent, as a log holds it."""

from dataclasses import dataclass, field
from typing import Any

from components.common.messages import Message, ToolSchema, first_prompt, opening, prompt_id
from components.types import Episode, Turn


@dataclass(slots=True)
class Trajectory:
    messages: list[Message]
    tools: list[ToolSchema] = field(default_factory=list)
    id: str | None = None
    task_id: str | None = None  # Equal for attempts at one task.
    task_type: str | None = None
    reward: float | None = None  # The outcome, as it was logged.
    scores: dict[str, float | None] = field(default_factory=dict)  # The judges'.
    rejected: list[Message] | None = None  # Of a preference pair: the whole of the worse chat.
    metadata: dict[str, Any] = field(default_factory=dict)  # All else that the record held.

    @property
    def task(self) -> str:
        """Where the log names no task, its opening stands for one."""
        return self.task_id or prompt_id(opening(self.messages))

    @property
    def prompt_id(self) -> str:
        return prompt_id(first_prompt(self.messages))

    def record(self) -> dict[str, Any]:
        """In OpenAI's chat format, with our other fields beside `messages`."""
        values = {name: getattr(self, name) for name in self.__slots__}
        return {name: value for name, value in values.items() if value not in (None, [], {})}

    def episode(self, group: int = 0, index: int = 0) -> Episode:
        """As judges take it. It has no token ids."""
        ends = [
            at + 1 for at, message in enumerate(self.messages) if message["role"] == "assistant"
        ]
        starts = [0, *ends[:-1]]
        turns = [
            Turn.without_ids(self.messages[a:b]) for a, b in zip(starts, ends[:-1], strict=False)
        ]
        turns.append(Turn.without_ids(self.messages[starts[-1] :], self.reward or 0.0))
        return Episode(
            self.task,
            group,
            index,
            tuple(turns),
            success=(self.reward or 0.0) > 0,
            end_reason=str(self.metadata.get("end_reason", "unknown")),
            has_outcome=self.reward is not None,
            task_type=self.task_type,
            tools=tuple(self.tools),
        )

    @classmethod
    def of(cls, episode: Episode, **metadata: Any) -> "Trajectory":
        facts = {name: getattr(episode, name) for name in ("end_reason", "error", "seconds")}
        facts["total_tokens"] = episode.tokens or None
        return cls(
            episode.messages,
            list(episode.tools),
            id=f"{episode.problem}-{episode.index}",
            task_id=episode.problem,
            task_type=episode.task_type,
            reward=episode.env_return if episode.has_outcome else None,
            metadata={name: value for name, value in facts.items() if value is not None} | metadata,
        )
