"""The stages that make a round's lessons: run, judge and sleep."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, TypeVar

from components.agents.weave import sleep as sleeping
from components.agents.weave.episode import play_traces
from components.common.errors import RollforgeError
from components.common.seeds import derive_seed
from components.common.targets import build
from components.envs.splits import training_problems
from components.io.bad_records import sort_out
from components.judges import judge_episodes
from components.logs import trace_chat
from components.logs.journal import write_all
from components.logs.trace import Trace, read_traces
from components.logs.trajectory import Trajectory
from components.models.allocator import release_memory
from components.sampling.chat_models import EndpointChatModel
from components.types import Artifact, ChatModel, Problem
from tasks.base import Source
from tasks.collect import LOGS
from tasks.config import verdict_settings
from tasks.judge import hearing
from tasks.runtime.fingerprints import code_digest, section_digest
from tasks.runtime.stage import stage
from tasks.training_run import RecipeRun
from tasks.weave_config import WeaveConfig

if TYPE_CHECKING:
    from tasks.player import Player

TRACES = "traces.weave"

Item = TypeVar("Item")
Result = TypeVar("Result")


class WeaveRun(RecipeRun[WeaveConfig]):
    """One that plays or scores its model, and does not train it."""

    def __init__(self, config: WeaveConfig, name: str, source: Source) -> None:
        code = {"env": section_digest(config.env), "judge": section_digest(config.judge)}
        code["train"] = code_digest("tasks.weave", "tasks.train", "tasks.tuning_run")
        super().__init__(config, name, source, None, code)
        self._player: Player | None = None

    def problems(self, number: int) -> list[Problem]:
        return training_problems(self.env, self.config.collect.tasks, self.config.seed, number)

    def each(
        self, work: Callable[[ChatModel, Sequence[Item]], Awaitable[Any]], items: Sequence[Item]
    ) -> list[Any]:
        """With the endpoint or the model, a batch at a time."""
        settings = self.config.collect
        limits = settings.temperature, self.config.agent.max_new_tokens

        async def batch(some: Sequence[Item]) -> list[Any]:
            if settings.endpoint:
                return await work(EndpointChatModel(settings.endpoint, *limits), some) or []
            assert self._player
            return await work(self._player.chat_model(*limits), some) or []

        if items and not settings.endpoint:
            self._player = self._player or self.load_player(with_server=True)
        try:
            return [
                r for some in _parts(items, settings.batch) for r in self.interrupt.run(batch(some))
            ]
        except BaseException:
            self.unload()  # A retry starts a lost server again.
            raise

    def unload(self) -> None:
        loaded, self._player = self._player is not None, None
        super().unload()
        if loaded:
            release_memory()

    def _load(self) -> Any:
        raise NotImplementedError


def make_traces(run: WeaveRun, number: int) -> Artifact:
    """Each batch is cached, so a stop loses at most one."""
    settings = run.config.collect
    jobs = [(at, i) for at in range(len(run.problems(number))) for i in range(settings.attempts)]
    batches = [run_batch(run, number=number, jobs=some) for some in _parts(jobs, settings.batch)]
    judged = judge_traces(run, batches=[batch.model_dump(exclude={"info"}) for batch in batches])
    slept = sleep(run, judged=judged, number=number)
    run.folder.link(TRACES, run.store.path(slept) / TRACES)
    refused = sum(not sleeping.approved(trace, run.config.sleep) for trace in _get(run, slept))
    figures = {key: value for key, value in slept.info.items() if key != "seconds"}
    run.summary["traces"] = figures | {"failed_review": refused}
    return slept


def _speaker(run: WeaveRun) -> list[Any]:
    config, settings = run.config, run.config.collect
    model = config.model.model_dump(
        include={"chat_template", "dtype", "four_bit", "reserved_tokens"}
    )
    own = model, config.sampler.model_dump(include={"name", "context_tokens"}), run.base.digest
    speaker = settings.endpoint.identity() if settings.endpoint else own
    drawn = settings.model_dump(include={"tasks", "temperature"}), config.seed
    return [speaker, verdict_settings(config.env), section_digest(config.env), drawn]


def _check_endpoint(run: WeaveRun, traces: list[Trace]) -> None:
    """Before a stage is cached with an outage in it."""
    facts = [trace.facts for trace in traces]
    failed = [
        f.get("review_error") or f["error"]
        for f in facts
        if "review_error" in f or "reward" not in f
    ]
    if len(failed) > run.config.collect.max_failure_share * len(traces):
        raise RollforgeError(
            f"the endpoint failed on {len(failed)} of {len(traces)} episodes, which is over "
            f"collect.max_failure_share: {failed[0]}. Run the same command again to carry on"
        )


@stage("run", code=["tasks.weave"], reads=_speaker)
def run_batch(run: WeaveRun, number: int, jobs: list[tuple[int, int]]) -> Artifact:
    problems, settings = run.problems(number), run.config.collect

    seeded = [
        (problems[at], derive_seed(run.config.seed, "weave", number, problems[at].id, index))
        for at, index in jobs
    ]
    traces = run.each(lambda model, some: play_traces(run.env, model, some), seeded)
    for trace, (at, index) in zip(traces, jobs, strict=True):
        trace.facts["id"] = f"{problems[at].id}-{index}"
    _check_endpoint(run, traces)
    return _put(run, [] if settings.endpoint else [run.base], traces, {})


def _judge(run: WeaveRun) -> list[Any]:
    return [verdict_settings(run.config.judge), section_digest(run.config.judge)]


@stage("judge", code=["tasks.weave"], reads=_judge)
def judge_traces(run: WeaveRun, batches: list[dict[str, Any]]) -> Artifact:
    parents = [Artifact(**batch) for batch in batches]
    return _put(run, parents, _judged(run, [t for p in parents for t in _get(run, p)]), {})


@stage(
    "sleep",
    code=["tasks.weave"],
    reads=lambda run: [
        _speaker(run),
        _judge(run),
        run.config.sleep.model_dump(include={"values", "rehearsals"}),
    ],
)
def sleep(run: WeaveRun, judged: Artifact, number: int) -> Artifact:
    settings, traces = run.config.sleep, _get(run, judged)
    problems = {problem.id: problem for problem in run.problems(number)}
    seed = derive_seed(run.config.seed, number)

    env, values = run.env, settings.values
    run.each(lambda model, some: sleeping.review_traces(env, model, some, values), traces)
    _check_endpoint(run, traces)
    jobs = [(problems[task], value) for task, value in sleeping.to_rehearse(traces, settings)]
    rehearsed = run.each(lambda m, some: sleeping.rehearse_traces(env, m, some, values, seed), jobs)
    _check_endpoint(run, rehearsed)
    _judged(run, rehearsed)
    rewards = [trace.facts["reward"] for trace in traces if "reward" in trace.facts]
    info = {
        "played": len(traces),
        "solved": sum(trace.facts["end_reason"] == "done" for trace in traces),
        "reward": fmean(rewards) if rewards else None,
        "rehearsed": len(rehearsed),
    }
    return _put(run, [judged], traces + rehearsed, info)


@stage("lessons", code=["tasks.weave"], reads=lambda run: run.config.sleep.model_dump())
def lessons(run: WeaveRun, slept: Artifact, method: str) -> Artifact:
    """The traces that passed review, as logs for SFT or as pairs for DPO."""
    logs: list[Trajectory] = []
    for trace in _get(run, slept):
        if sleeping.approved(trace, run.config.sleep):
            weight = (1 + sleeping.strength(trace)) / 2
            logs += (
                trace_chat.episodes(trace, weight)
                if method == "sft"
                else trace_chat.pairs(trace, run.config.sleep.pairs_of)
            )
    replies = [m for log in logs for m in log.messages if m["role"] == "assistant"]
    info = {"source": run.config.collect.source, "synthetic": False, "logs": len(logs)}
    info["blocks"] = sum(message.get("weight", 1) > 0 for message in replies)
    return run.store.put("collected", [slept], lambda to: write_all(to / LOGS, logs), info)


def _judged(run: WeaveRun, traces: list[Trace]) -> list[Trace]:
    """With the judge's scores among their facts. Attempts at one task are a group."""
    if run.config.judge and traces:
        tasks = list(dict.fromkeys(trace.facts["task_id"] for trace in traces))
        played = [
            trace_chat.episodes(t)[0].episode(tasks.index(t.facts["task_id"])) for t in traces
        ]
        judged = judge_episodes(build(run.config.judge), played, hearing(run))
        for trace, episode in zip(traces, judged, strict=True):
            trace.facts["scores"] = episode.scores
    return traces


def _put(
    run: WeaveRun, parents: list[Artifact], traces: list[Trace], info: dict[str, Any]
) -> Artifact:
    def write(folder: Path) -> None:
        (folder / TRACES).write_bytes("".join(trace.text() for trace in traces).encode())

    return run.store.put("traces", parents, write, info)


def _get(run: WeaveRun, artifact: Artifact) -> list[Trace]:
    path = run.store.path(artifact) / TRACES
    found = sort_out(read_traces(path.read_bytes().decode(), str(path)), limit=0)[0]
    return [trace for _, trace in found]


def _parts(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[at : at + size] for at in range(0, len(items), size))
