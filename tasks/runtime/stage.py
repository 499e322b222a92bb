"""The two kinds of Prefect task: cached stages, and the uncached parts of a training step.

Prefect draws an edge when one task's result is another's argument. It also walks through every
argument and holds on to every result. So what passes through Prefect is only a small stand-in for
each value: an artifact's JSON record, or a handle on a step's batch.
"""

import copy
import errno
import inspect
import json
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial, wraps
from typing import Any, Generic, ParamSpec, Self

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext
from prefect.filesystems import LocalFileSystem
from prefect.results import ResultStore
from prefect.serializers import JSONSerializer
from prefect.states import Cancelled, State
from prefect.tasks import exponential_backoff
from prefect.transactions import get_transaction

from components.common.errors import RollforgeError
from components.common.interrupt import Interrupted
from components.io.files import FORMAT_VERSION
from components.types import Artifact, Batch
from tasks.runtime.code import code_digest
from tasks.runtime.fingerprints import Fingerprint, artifacts_in
from tasks.runtime.run import current_run

Inputs = ParamSpec("Inputs")

_PERMANENT = (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS)


def _is_transient(_task: Any, _task_run: Any, state: State[Any]) -> bool:
    """A connection, a file or a device may recover. A bad setting or a bug will not."""
    error = state.data
    if isinstance(error, RollforgeError | NotImplementedError | RecursionError):
        return False
    return (
        isinstance(error, OSError | RuntimeError) and getattr(error, "errno", 0) not in _PERMANENT
    )


RETRIES: dict[str, Any] = {
    "retries": 2,
    "retry_delay_seconds": exponential_backoff(1),
    "retry_condition_fn": _is_transient,
}


class Stage(Generic[Inputs]):
    """A function from artifacts and settings to an artifact, run as a cached Prefect task.

    The cache key is the `Fingerprint` of the function and its arguments. It is computed here,
    because Prefect answers a key function that fails with a log line and no caching.
    """

    def __init__(
        self,
        function: Callable[Inputs, Artifact],
        name: str,
        title: str | None = None,  # What people see. It may name arguments, as in "{split} bank".
        not_in_cache_key: Sequence[str] = (),  # Names of arguments, or "code" for the function.
        also_runs: Sequence[str] = (),  # Modules that it runs in another process.
        needs_files: bool = True,  # False if the artifact's record is useful without its files.
    ) -> None:
        self.function, self.name, self._title = function, name, title or name
        self._not_in_cache_key, self._needs_files = not_in_cache_key, needs_files
        self._also_runs = also_runs

    def __call__(self, *args: Inputs.args, **kwargs: Inputs.kwargs) -> Artifact:
        inputs = self._bind(args, kwargs)
        key = self._key(inputs)
        return self._run(inputs, key, hit=self._is_usable(_read(key)))

    def titled(self, title: str) -> Self:
        """The same stage, under a title that only its caller knows."""
        own = copy.copy(self)
        own._title = title.replace("{", "{{").replace("}", "}}")
        return own

    def refresh(self, *args: Inputs.args, **kwargs: Inputs.kwargs) -> Artifact:
        """Runs the stage even if it is cached."""
        inputs = self._bind(args, kwargs)
        return self._run(inputs, self._key(inputs), hit=False)

    def cached(self, *args: Inputs.args, **kwargs: Inputs.kwargs) -> Artifact | None:
        """What the cache holds for these arguments. Nothing is run, and the files may be gone."""
        return _read(self.key(*args, **kwargs))

    def key(self, *args: Inputs.args, **kwargs: Inputs.kwargs) -> str:
        return self._key(self._bind(args, kwargs))

    def _bind(self, args: Any, kwargs: Any) -> dict[str, Any]:
        return inspect.signature(self.function).bind(*args, **kwargs).arguments

    def _key(self, inputs: dict[str, Any]) -> str:
        named = {"code": self.function, **inputs}
        keyed = {name: value for name, value in named.items() if name not in self._not_in_cache_key}
        parts = [keyed, code_digest(*self._also_runs), FORMAT_VERSION, current_run().cache_scope]
        return f"{self.name}-{Fingerprint(parts).digest()}"

    def _is_usable(self, known: Artifact | None) -> bool:
        return known is not None and (not self._needs_files or current_run().store.is_whole(known))

    def _run(self, inputs: dict[str, Any], key: str, hit: bool) -> Artifact:
        run, began = current_run(), time.monotonic()
        run.interrupt.check()
        title = self._title.format(**inputs).replace("held_out", "held-out")
        title = f"{run.suffix}: {title}" if run.suffix else title
        run.observer.stage(title, hit)
        if run.cluster and run.cluster.settings.address and not hit:
            run.cluster.connect()  # A node that cannot be used is named before any work is done.

        @_cancelled_by_a_stop
        def work(**_records: list[str]) -> str:
            artifact = self.function(**inputs)  # type: ignore[call-arg]
            info = artifact.info | {"seconds": time.monotonic() - began}
            return json.dumps(artifact.model_dump() | {"info": info})

        def cache_key(context: TaskRunContext, _inputs: dict[str, Any]) -> str:
            run.task_runs.append(context.task_run.id)
            return key

        task: Task[..., str] = Task(
            work,
            name=self.name,
            task_run_name=lambda: title,
            cache_key_fn=cache_key,
            refresh_cache=not hit,
            persist_result=True,
            result_storage=run.home / "cache",
            result_serializer="json",
            cache_result_in_memory=False,
            **RETRIES,
        )
        upstream = {
            name: [
                run.results[a.digest][-1] for a in artifacts_in(value) if a.digest in run.results
            ]
            for name, value in inputs.items()
        }
        record = _result(task(**{name: records for name, records in upstream.items() if records}))
        artifact = Artifact(**json.loads(record))
        run.results.setdefault(artifact.digest, []).append(record)
        # Prefect drops a task's result if a task inside it failed, even one that was then retried,
        # and it only logs a write that fails.
        if not hit and _read(key) != artifact:
            _results().write(record, key)
        run.passed(self.name, artifact, hit, time.monotonic() - began)
        return artifact


def stage(name: str, **options: Any) -> Callable[[Callable[Inputs, Artifact]], Stage[Inputs]]:
    return lambda function: Stage(function, name, **options)


def _cancelled_by_a_stop(work: Callable[Inputs, Any]) -> Callable[Inputs, Any]:
    """A task that the user stops has not failed. `_result` raises the stop again, outside it."""

    @wraps(work)
    def run(*args: Inputs.args, **kwargs: Inputs.kwargs) -> Any:
        try:
            return work(*args, **kwargs)
        except Interrupted as stop:
            if transaction := get_transaction():
                transaction.write_on_commit = False  # Or Prefect would cache the state's data.
            return Cancelled(message=stop.received.name)

    return run


def _result(returned: Any) -> Any:
    if isinstance(returned, State):
        raise Interrupted(signal.Signals[str(returned.message)])
    return returned


def _read(key: str) -> Artifact | None:
    """What is found is marked as in use, before a garbage collection can take it."""
    results, store = _results(), current_run().store
    with store.lock:
        if not results.exists(key):
            return None
        try:
            found = Artifact(**json.loads(results.read(key).result))
        except (ValueError, TypeError):
            return None  # A damaged record is a miss.
        store.mark(found)
    return found


def _results() -> ResultStore:
    storage = LocalFileSystem(basepath=str(current_run().home / "cache"))
    return ResultStore(
        result_storage=storage, serializer=JSONSerializer(), cache_result_in_memory=False
    )


class _Handle:
    """A plain object, which Prefect does not look into."""

    def __init__(self, value: Any) -> None:
        self.value = value


_handles: ContextVar[dict[int, _Handle]] = ContextVar("handles")  # By the id of each value.
_step: ContextVar[int] = ContextVar("step")


@contextmanager
def training_step(step: int) -> Iterator[None]:
    """Step tasks are called within this. At its end, Prefect's hold on their values is released."""
    token = _handles.set({})
    _step.set(step)
    try:
        yield
    finally:
        for handle in _handles.get().values():
            handle.value = None
        _handles.reset(token)


def step_task(retry: bool) -> Callable[[Callable[Inputs, Batch]], Callable[Inputs, Batch]]:
    """Makes a function a task that is never cached. Its time is added to the batch's metrics."""

    def decorate(function: Callable[Inputs, Batch]) -> Callable[Inputs, Batch]:
        @_cancelled_by_a_stop
        def work(call: _Handle, batches: list[_Handle]) -> _Handle:
            began, batch = time.monotonic(), call.value()
            seconds = {f"seconds/{function.__name__}": time.monotonic() - began}
            return _handle(replace(batch, metrics=batch.metrics | seconds))

        task: Task[..., _Handle] = Task(
            work,
            name=function.__name__,
            task_run_name=lambda: f"{function.__name__.replace('_', ' ')}, step {_step.get()}",
            cache_policy=NO_CACHE,
            persist_result=False,
            **(RETRIES if retry else {}),
        )

        @wraps(function)
        def run(*args: Inputs.args, **kwargs: Inputs.kwargs) -> Batch:
            batches = [_handle(value) for value in args if isinstance(value, Batch)]
            call = _handle(partial(function, *args, **kwargs))
            result: Batch = _result(task(call, batches)).value
            return result

        return run

    return decorate


def _handle(value: Any) -> _Handle:
    return _handles.get().setdefault(id(value), _Handle(value))
