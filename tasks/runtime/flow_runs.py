"""Ties a run to its flow run in Prefect: its name, Cancel and Suspend, and the state it ends in."""

import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, cast
from uuid import UUID

import prefect
from filelock import BaseFileLock, FileLock
from prefect import Flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.states import Cancelled, Failed, Suspended

from components.common.errors import RollforgeError
from components.common.interrupt import Interrupt, Interrupted
from components.common.threads import repeating

Parameters = ParamSpec("Parameters")

RUN_TAG = "run:"  # The run's name follows it.

_STOPPED = "Stopped. To carry on from the last checkpoint, press Retry or run the command again."
_SUSPENDED = "Suspended. To carry on from the last checkpoint, press Resume."
_POLL_SECONDS = 3
_served: ContextVar[bool] = ContextVar("served", default=False)


def ends_cleanly(function: Callable[Parameters, Any]) -> Callable[Parameters, Any]:
    """In this flow, a stop is no failure and the user's mistake has no traceback.

    Whoever calls the flow still gets the error, since Prefect raises the `data` of these states.
    """

    @wraps(function)
    def run(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Any:
        for name in ("prefect.flow_runs", "prefect.task_runs"):
            logging.getLogger(name).addFilter(_is_unexpected)
        try:
            return function(*args, **kwargs)
        except Interrupted as stop:
            if how_to_carry_on() == _SUSPENDED:  # Prefect then passes over the state below.
                _stay_suspended()
            return Cancelled(message=_STOPPED, data=stop)
        except RollforgeError as error:
            return Failed(message=str(error), data=error)

    return run


def _is_unexpected(record: logging.LogRecord) -> bool:
    """Prefect logs a traceback for every error. Of ours, the state's message says it all."""
    return not (record.exc_info and isinstance(record.exc_info[1], RollforgeError | Interrupted))


@contextmanager
def served(home: Path) -> Iterator[None]:
    """Within a deployment's flow run: the command that is started here takes that run over."""
    token = _served.set(True)
    try:
        with lock_of_served(home, _flow_run().id):
            yield
    finally:
        _served.reset(token)


def lock_of_served(home: Path, flow_run_id: UUID) -> BaseFileLock:
    """A deployment's flow run begins before its run takes the run's lock, and ends after it."""
    return FileLock(home / "locks" / f".served-{flow_run_id}")


def call_flow(flow: Flow[..., Any], name: str, tags: list[str], *parameters: Any) -> Any:
    if not _served.get():
        with prefect.tags(*tags):
            return flow.with_options(flow_run_name=lambda: name)(*parameters)
    _update(name=name, tags=sorted({*_flow_run().tags, *tags}))
    return inspect.unwrap(flow.fn)(*parameters)


@contextmanager
def stopped_from_prefect(interrupt: Interrupt) -> Iterator[None]:
    """Makes Cancel and Suspend stop the run as Ctrl-C does, with a checkpoint.

    Left alone, Prefect suspends a run by raising between any two tasks, even in the middle of a
    step. So the tasks are given a context in which no suspension is ever requested.
    """
    context = _context()
    suspension, own_id = context.flow_run_suspension_request, _flow_run().id
    client = cast(SyncPrefectClient, context.client)

    def poll() -> None:
        if not suspension.is_requested():
            state = client.read_flow_run(own_id).state
            if not (state and (state.is_cancelling() or state.is_cancelled())):
                return
        interrupt.request()

    undisturbed = context.model_copy(update={"flow_run_suspension_request": type(suspension)()})
    with repeating(poll, _POLL_SECONDS), undisturbed:
        yield


def how_to_carry_on() -> str:
    return _SUSPENDED if _context().flow_run_suspension_request.is_requested() else _STOPPED


def _stay_suspended() -> None:
    """The UI suspends for five minutes by default, after which Prefect would fail the run."""
    with get_client(sync_client=True) as client:
        state = client.read_flow_run(_flow_run().id).state
        if state and state.is_paused():
            client.set_flow_run_state(_flow_run().id, Suspended(message=_SUSPENDED), force=True)


def _context() -> FlowRunContext:
    context = FlowRunContext.get()
    assert context
    return context


def _flow_run() -> FlowRun:
    flow_run = _context().flow_run
    assert flow_run
    return flow_run


def _update(**fields: Any) -> None:
    with get_client(sync_client=True) as client:
        client.update_flow_run(_flow_run().id, **fields)
