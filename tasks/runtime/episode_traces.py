"""Logs episodes as MLflow traces, so that they can be read while training goes on.

MLflow's tracer is global to the process, where a user's agent may be using it too. So the spans
are built here, and sent straight to the run's own store.
"""

import json
import secrets
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from components.common.messages import text_of
from components.types import Episode

_TURNS = 60  # Later turns have no span of their own.
_PREVIEW = 300


def best_and_worst(episodes: Sequence[Episode]) -> list[Episode]:
    """For each role, of the group whose rewards differ most: what the step learns from."""
    groups: dict[str, dict[int, list[Episode]]] = defaultdict(lambda: defaultdict(list))
    for episode in sorted(episodes, key=_reward, reverse=True):
        groups[episode.role][episode.group].append(episode)
    chosen = []
    for own in groups.values():
        group = max(own.values(), key=lambda group: _reward(group[0]) - _reward(group[-1]))
        chosen += [group[0], *group[1:][-1:]]
    return chosen


def log_trace(uri: str, experiment: str, run_id: str, step: int, episode: Episode) -> None:
    from mlflow.entities import AssessmentSource, Feedback, TraceInfo, TraceLocation, TraceState
    from mlflow.tracing.client import TracingClient

    trace_id, messages = f"tr-{secrets.token_hex(16)}", episode.messages
    replies = [message for message in messages if message["role"] == "assistant"]
    opening = messages[: messages.index(replies[0])] if replies else messages
    name = f"step {step}, {episode.role}"
    outputs = {"messages": messages[len(opening) :]}
    facts = {"reward": _reward(episode), "end_reason": episode.end_reason, "error": episode.error}
    root = _span(trace_id, None, name, "AGENT", {"messages": opening}, outputs, facts)
    spans = [root]
    for number, turn in enumerate(episode.turns[:_TURNS], start=1):
        seen = {"messages": [m for m in turn.messages if m["role"] != "assistant"]}
        said = {"messages": [m for m in turn.messages if m["role"] == "assistant"]}
        facts = {"reward": turn.reward}
        spans.append(_span(trace_id, root.span_id, f"turn {number}", "LLM", seen, said, facts))

    scores = episode.scores | {"reward": _reward(episode), "success": episode.success}
    source = AssessmentSource("CODE", "rollforge")
    info = TraceInfo(
        trace_id=trace_id,
        trace_location=TraceLocation.from_experiment_id(experiment),
        request_time=root.start_time_ns // 1_000_000,
        execution_duration=round(1000 * (episode.seconds or 0)),
        state=TraceState.ERROR if episode.is_set_aside else TraceState.OK,
        request_preview=text_of(opening[-1])[:_PREVIEW] if opening else "",
        response_preview=" | ".join(map(text_of, replies))[:_PREVIEW],
        trace_metadata={"mlflow.sourceRun": run_id, "mlflow.trace_schema.version": "3"},
        tags={"mlflow.traceName": name, "step": str(step), "problem": episode.problem[:200]},
        assessments=[
            Feedback(key.replace(".", "_"), value, source=source, trace_id=trace_id)
            for key, value in scores.items()
            if value is not None
        ],
    )
    client = TracingClient(uri)
    client.start_trace(info)
    client.log_spans(experiment, spans)


def _reward(episode: Episode) -> float:
    judged = episode.scores.get("reward")
    return episode.env_return if judged is None else judged


def _span(
    trace_id: str,
    parent_id: str | None,
    name: str,
    kind: str,
    inputs: Any,
    outputs: Any,
    facts: dict[str, Any],
) -> Any:
    from mlflow.entities import Span

    attributes = {key: value for key, value in facts.items() if value is not None} | {
        "mlflow.traceRequestId": trace_id,
        "mlflow.spanType": kind,
        "mlflow.spanInputs": inputs,
        "mlflow.spanOutputs": outputs,
    }
    now = time.time_ns()
    return Span.from_dict(
        {
            "trace_id": trace_id,
            "span_id": secrets.token_hex(8),
            "parent_span_id": parent_id,
            "name": name,
            "start_time_unix_nano": now,
            "end_time_unix_nano": now,
            "status": {"code": "STATUS_CODE_OK"},
            "attributes": {key: json.dumps(value) for key, value in attributes.items()},
        }
    )
