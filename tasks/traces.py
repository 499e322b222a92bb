"""Making one round of weave traces: play -> judge -> sleep, and then the logs to learn from."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from components.agents.collector import CollectSettings
from components.agents.weave import sleep as sleeping
from components.agents.weave.demonstrations import (
    DemonstrationSettings,
    demonstrate,
    to_demonstrate,
)
from components.agents.weave.episode import Work, play, run_jobs
from components.agents.weave.sleep import SleepSettings
from components.common.errors import RollforgeError
from components.common.seeds import derive_seed
from components.common.settings import Settings
from components.common.targets import Section, build
from components.envs.splits import training_problems
from components.io.bad_records import split_off_bad
from components.judges import judge_episodes
from components.logs import trace_chat
from components.logs.journal import write_all
from components.logs.trace import Trace, read_traces
from components.logs.trajectory import Trajectory
from components.sampling.endpoint import Endpoint
from components.sampling.endpoint_model import EndpointChatModel
from components.types import POLICY, Artifact, ChatModel, Problem
from tasks.collect import LOGS
from tasks.judge import judge_context
from tasks.runtime.inputs import Role
from tasks.runtime.resident import models_in_memory
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage

TRACES = "traces.weave"
DEMONSTRATIONS = "demonstrations"  # A source of traces, beside those of `collect.source`.


class TraceRound(Settings):
    """Who writes the traces of one round, and on which tasks."""

    env: Section
    collect: CollectSettings
    player: Role | None  # None: the model at `collect.endpoint` writes them.
    seed: int
    number: int

    def problems(self) -> list[Problem]:
        env = current_run().build(self.env)
        return training_problems(env, self.collect.tasks, self.seed, self.number)

    def in_batches(self, work: Work, jobs: Sequence[tuple[Any, ...]]) -> list[Trace]:
        run, settings = current_run(), self.collect
        limits = settings.temperature, 1  # Each block sets its own limit on tokens.
        traces: list[Trace] = []
        for start in range(0, len(jobs), settings.batch):
            with models_in_memory({POLICY: self.player} if self.player else {}) as models:
                if settings.endpoint:
                    model: ChatModel = EndpointChatModel(Endpoint(settings.endpoint), *limits)
                else:
                    model = models[POLICY].chat_model(*limits)
                batch = jobs[start : start + settings.batch]
                traces += run.interrupt.run(run_jobs(work, run.build(self.env), model, batch))
        return traces

    def check_failures(self, traces: list[Trace]) -> None:
        """Raises if the endpoint failed too often, so that an outage is never cached."""
        facts = [trace.facts for trace in traces]
        failed = [f for f in facts if "review_error" in f or "reward" not in f]
        if len(failed) > self.collect.max_failure_share * len(traces):
            cause = failed[0].get("review_error") or failed[0]["error"]
            raise RollforgeError(
                f"the endpoint failed on {len(failed)} of {len(traces)} episodes, which is over "
                f"collect.max_failure_share: {cause}. Run the same command again to carry on"
            )


def make_traces(round: TraceRound, judge: Section | None, settings: SleepSettings) -> Artifact:
    """Each batch of episodes is cached, so a stop loses at most one."""
    size, attempts = round.collect.batch, range(round.collect.attempts)
    jobs = [(at, index) for at in range(len(round.problems())) for index in attempts]
    played = [write_traces(round, jobs[at : at + size]) for at in range(0, len(jobs), size)]
    judged, only_solved = judge_traces(played, judge), settings.learn_from == "solved"
    return sleep(round, judged, judge, settings.values, settings.rehearsals, only_solved)


def make_demonstrations(
    env: Section, settings: DemonstrationSettings, seed: int, judge: Section | None
) -> Artifact:
    """No model wrote them, so there is nothing to review or to rehearse."""
    return judge_traces([write_demonstrations(env, settings, seed)], judge)


def summary_of_traces(reviewed: Artifact, settings: SleepSettings) -> dict[str, Any]:
    figures = {key: value for key, value in reviewed.info.items() if key != "seconds"}
    refused = sum(not sleeping.approved(trace, settings) for trace in _read(reviewed))
    return figures | {"failed_review": refused}


@stage("run", title="play traces")
def write_traces(round: TraceRound, jobs: list[tuple[int, int]]) -> Artifact:
    """A job is a problem's place in the round, and the number of the attempt at it."""
    problems = round.problems()
    attempts = [(problems[at], index) for at, index in jobs]
    seeded = [(p, derive_seed(round.seed, "weave", round.number, p.id, i)) for p, i in attempts]
    traces = round.in_batches(play, seeded)
    for trace, (problem, index) in zip(traces, attempts, strict=True):
        trace.facts["id"] = f"{problem.id}-{index}"
    round.check_failures(traces)
    return _store([round.player.base.artifact] if round.player else [], traces, {})


@stage("demonstrate", title="demonstrate traces")
def write_demonstrations(env: Section, settings: DemonstrationSettings, seed: int) -> Artifact:
    run = current_run()
    problems = to_demonstrate(built := run.build(env), settings, seed)
    return _store([], [run.interrupt.run(demonstrate(built, p)) for p in problems], {})


@stage("judge", title="judge the traces")
def judge_traces(played: list[Artifact], judge: Section | None) -> Artifact:
    traces = _judged([trace for batch in played for trace in _read(batch)], judge)
    return _store(played, traces, _figures(traces, rehearsed=0))


@stage("sleep", title="sleep on the traces")
def sleep(
    round: TraceRound,
    judged: Artifact,
    judge: Section | None,
    values: tuple[str, ...],
    rehearsals: int,
    only_solved: bool,
) -> Artifact:
    """Reviews traces against the `values`, and plays some tasks again with a value in mind."""
    traces, problems = _read(judged), {problem.id: problem for problem in round.problems()}
    # A review reads the whole trace again, which is wasted on one that will not be trained on.
    reviewed = [t for t in traces if t.facts["end_reason"] == "done" or not only_solved]
    round.in_batches(sleeping.review, [(trace, values) for trace in reviewed])
    round.check_failures(reviewed)
    chosen = sleeping.to_rehearse(traces, SleepSettings(values=values, rehearsals=rehearsals))
    seed = derive_seed(round.seed, round.number)
    jobs = [(problems[task], value, values, seed) for task, value in chosen]
    rehearsed = round.in_batches(sleeping.rehearse, jobs)
    round.check_failures(rehearsed)
    return _store([judged], traces + _judged(rehearsed, judge), _figures(traces, len(rehearsed)))


@stage("lessons", title="make lessons")
def logs_from_traces(
    reviewed: Artifact, settings: SleepSettings, pairs: bool, source: str
) -> Artifact:
    """The traces that passed review, as logs for SFT or as `pairs` for DPO."""
    logs: list[Trajectory] = []
    for trace in sleeping.lessons(_read(reviewed), settings):
        if pairs:
            logs += trace_chat.pairs(trace, settings.pairs_of)
        else:
            logs += trace_chat.episodes(trace, weight=(1 + sleeping.strength(trace)) / 2)
    replies = [m for log in logs for m in log.messages if m["role"] == "assistant"]
    blocks = sum(message.get("weight", 1) > 0 for message in replies)
    synthetic = source == DEMONSTRATIONS
    info = {"source": source, "synthetic": synthetic, "logs": len(logs), "blocks": blocks}
    return current_run().store.put(
        "collected", [reviewed], lambda to: write_all(to / LOGS, logs), info
    )


def _judged(traces: list[Trace], judge: Section | None) -> list[Trace]:
    """Adds the judge's scores to each trace's facts. Adjacent attempts at one task are a group."""
    if judge and traces:
        tasks = list(dict.fromkeys(trace.facts["task_id"] for trace in traces))
        played = [
            trace_chat.episodes(t)[0].episode(tasks.index(t.facts["task_id"])) for t in traces
        ]
        judged = judge_episodes(build(judge), played, judge_context(judge))
        for trace, episode in zip(traces, judged, strict=True):
            trace.facts["scores"] = episode.scores
    return traces


def _figures(traces: list[Trace], rehearsed: int) -> dict[str, Any]:
    rewards = [trace.facts["reward"] for trace in traces if "reward" in trace.facts]
    return {
        "played": len(traces),
        "solved": sum(trace.facts["end_reason"] == "done" for trace in traces),
        "reward": fmean(rewards) if rewards else None,
        "rehearsed": rehearsed,
    }


def _store(parents: list[Artifact], traces: list[Trace], info: dict[str, Any]) -> Artifact:
    def write(folder: Path) -> None:
        (folder / TRACES).write_bytes("".join(trace.text() for trace in traces).encode())

    return current_run().store.put("traces", parents, write, info)


def _read(artifact: Artifact) -> list[Trace]:
    path = current_run().store.path(artifact) / TRACES
    found = split_off_bad(read_traces(path.read_bytes().decode(), str(path)), limit=0)[0]
    return [trace for _, trace in found]
