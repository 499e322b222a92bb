"""A stage is a Prefect task that is cached under our own key, and gives an artifact."""

import errno
import json
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext
from prefect.filesystems import LocalFileSystem
from prefect.results import ResultStore
from prefect.serializers import JSONSerializer
from prefect.states import State
from prefect.tasks import exponential_backoff

from components.common.errors import RollforgeError
from components.common.interrupt import Interrupted
from components.io.files import FORMAT_VERSION, json_digest
from components.types import Artifact
from tasks.runtime.fingerprints import code_digest, library_versions

if TYPE_CHECKING:
    from tasks.runtime.run import Run

_PERMANENT = (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS)


def is_transient(error: BaseException) -> bool:
    """A connection, a file or a device may recover. A bad setting or a bug will not."""
    if isinstance(error, RollforgeError | Interrupted | NotImplementedError | RecursionError):
        return False
    return (
        isinstance(error, OSError | RuntimeError) and getattr(error, "errno", 0) not in _PERMANENT
    )


def _should_retry(_task: Any, _task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, BaseException) and is_transient(state.data)


RETRIES: dict[str, Any] = {
    "retries": 2,
    "retry_delay_seconds": exponential_backoff(1),
    "retry_condition_fn": _should_retry,
}


def step_task(retry: bool) -> Callable[[Callable[..., None]], Task[..., None]]:
    """A part of one training step: visible in Prefect, and never cached."""
    return task(cache_policy=NO_CACHE, persist_result=False, **(RETRIES if retry else {}))


class Stage:
    """Wraps `function(run, **inputs) -> Artifact`.

    The key holds the inputs (artifacts by digest), what `reads(run)` gives, the source of `code`
    and the libraries' versions. It is computed here, since Prefect answers a key that fails with a
    log line and no caching.
    """

    def __init__(
        self,
        function: Callable[..., Artifact],
        name: str,
        code: Sequence[str] = (),
        reads: Callable[[Any], Any] = lambda run: None,
        unkeyed: Sequence[str] = (),
        needs_files: bool = True,  # False: the record is of use after its files have gone.
    ) -> None:
        self._function, self.name, self._code = function, name, code
        self._reads, self._unkeyed, self._needs_files = reads, unkeyed, needs_files

    def __call__(self, run: "Run[Any]", refresh: bool = False, **inputs: Any) -> Artifact:
        run.interrupt.check()
        key, known = self._key(run, inputs), self.cached(run, **inputs)
        hit = known is not None and not refresh
        if known and hit and self._needs_files:
            hit = run.store.is_whole(known)

        def work() -> str:
            began = time.monotonic()
            artifact = self._function(run, **inputs)
            info = artifact.info | {"seconds": time.monotonic() - began}
            return json.dumps(artifact.model_dump() | {"info": info})

        began = time.monotonic()
        record = self._task(run, work, key, overwrite=not hit)()
        artifact = Artifact(**json.loads(record))
        # Prefect drops the result of a task if one inside it failed, even one that was then
        # retried, and only logs a write that fails.
        if not hit and self.cached(run, **inputs) != artifact:
            _results(run).write(record, key)
        run.note(self.name, artifact, hit, time.monotonic() - began)
        return artifact

    def cached(self, run: "Run[Any]", **inputs: Any) -> Artifact | None:
        """What the cache holds for these inputs, without running anything."""
        results, key = _results(run), self._key(run, inputs)
        try:
            return Artifact(**json.loads(results.read(key).result)) if results.exists(key) else None
        except (ValueError, TypeError):
            return None  # A damaged record is a miss.

    def _key(self, run: "Run[Any]", inputs: dict[str, Any]) -> str:
        keyed = {
            name: value.digest if isinstance(value, Artifact) else value
            for name, value in inputs.items()
            if name not in self._unkeyed
        }
        code = code_digest(*self._code)
        parts = [FORMAT_VERSION, keyed, self._reads(run), code, library_versions(), run.cache_scope]
        return f"{self.name}-{json_digest(parts)}"

    def _task(self, run: "Run[Any]", work: Any, key: str, overwrite: bool) -> Task[[], str]:
        def cache_key(context: TaskRunContext, _inputs: dict[str, Any]) -> str:
            run.last_task_run = context.task_run.id
            return key

        return Task(
            work,
            name=self.name,
            cache_key_fn=cache_key,
            refresh_cache=overwrite,
            persist_result=True,
            result_storage=run.config.home / "cache",
            result_serializer="json",
            cache_result_in_memory=False,
            **RETRIES,
        )


def stage(name: str, **options: Any) -> Callable[[Callable[..., Artifact]], Stage]:
    return lambda function: Stage(function, name, **options)


def _results(run: "Run[Any]") -> ResultStore:
    storage = LocalFileSystem(basepath=str(run.config.home / "cache"))
    return ResultStore(
        result_storage=storage, serializer=JSONSerializer(), cache_result_in_memory=False
    )
