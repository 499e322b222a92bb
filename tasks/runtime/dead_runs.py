"""Closes the records of killed runs, which still say "running" in the home, Prefect and MLflow."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID

from filelock import Timeout
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import StateType
from prefect.states import Crashed
from tenacity import RetryError, retry, retry_if_result, stop_after_attempt

from tasks.runtime.flow_runs import RUN_TAG, lock_of_served
from tasks.runtime.folders import EMPTY_SUMMARY, RunFolder
from tasks.runtime.tracking import Mlflow, home_tag

_REASON = "the process died; run the same command again to carry on"
_UNFINISHED: Any = {"type": {"any_": ["PENDING", "RUNNING", "SCHEDULED"]}}
_QUEUE_SECONDS = 1.5

# This is the name of a run that a record says is running, and a function that closes that record.
OpenRecord = tuple[str, Callable[[], object]]


def close_dead_runs(home: Path, mlflow: Mlflow, own_name: str) -> None:
    """A run is dead if a record says it is running, but no other process holds its lock."""

    def open_records() -> dict[str, list[Callable[[], object]]]:
        found = defaultdict(list)
        for name, close in (*_in_mlflow(home, mlflow), *_in_prefect(home), *_in_folders(home)):
            found[name].append(close)
        return found

    for name in open_records():
        lock = nullcontext(True) if name == own_name else RunFolder.named(home, name).locked(0)
        with lock as dead:
            # Look again under the lock, because the run may have ended normally in the meantime.
            for close in open_records()[name] if dead else ():
                close()


def _in_folders(home: Path) -> Iterator[OpenRecord]:
    for folder, record in RunFolder.records(home):
        if record["running"]:
            yield folder.name, partial(_close_folder, folder)


def _close_folder(folder: RunFolder) -> None:
    steps = max((checkpoint.info["step"] for checkpoint in folder.checkpoints()), default=None)
    summary = EMPTY_SUMMARY | {"stop_reason": _REASON, "steps": steps}
    summary |= {"command": folder.record().get("command")}
    folder.end(None if folder.complete else summary, complete=False)


def _in_mlflow(home: Path, mlflow: Mlflow) -> Iterator[OpenRecord]:
    for run in mlflow.running():
        name = run.data.tags["rollforge.run"]
        was_a_repeat = RunFolder.named(home, name).complete
        ending = ("FINISHED", run.info.end_time) if was_a_repeat else ("KILLED", None)
        yield name, partial(mlflow.client.set_terminated, run.info.run_id, *ending)


def _in_prefect(home: Path) -> Iterator[OpenRecord]:
    tags: Any = {"all_": [home_tag(home)]}
    with get_client(sync_client=True) as client:
        flow_runs = client.read_flow_runs(
            flow_run_filter=FlowRunFilter(tags=tags, state=_UNFINISHED)
        )
    for flow_run in flow_runs:
        # A deployment's run that was resumed or retried keeps its tags while it waits its turn.
        waits = flow_run.deployment_id and flow_run.state_type != StateType.RUNNING
        for tag in () if waits else flow_run.tags:
            if tag.startswith(RUN_TAG):
                yield tag.removeprefix(RUN_TAG), partial(_crash, home, flow_run.id)


def _crash(home: Path, flow_run_id: UUID) -> None:
    served = lock_of_served(home, flow_run_id)
    with suppress(Timeout), served.acquire(timeout=0), get_client(sync_client=True) as client:
        with suppress(RetryError):
            _crash_task_runs(client, flow_run_id)
        state = client.read_flow_run(flow_run_id).state
        if not (state and (state.is_final() or state.is_paused())):  # It may have ended meanwhile.
            client.set_flow_run_state(flow_run_id, Crashed(message=_REASON), force=True)


@retry(retry=retry_if_result(bool), stop=stop_after_attempt(10))
def _crash_task_runs(client: SyncPrefectClient, flow_run_id: Any) -> int:
    """Returns how many were unfinished. It is repeated until there are none."""
    time.sleep(_QUEUE_SECONDS)  # The dead run's last states may still be in the server's queue.
    ids: Any = {"any_": [flow_run_id]}
    unfinished = client.read_task_runs(
        flow_run_filter=FlowRunFilter(id=ids), task_run_filter=TaskRunFilter(state=_UNFINISHED)
    )
    for task_run in unfinished:
        client.set_task_run_state(task_run.id, Crashed(message=_REASON), force=True)
    return len(unfinished)
