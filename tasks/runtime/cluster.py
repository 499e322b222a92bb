"""Runs functions as Prefect tasks on a Ray cluster, for `runner=ray`."""

import contextvars
import logging
import os
import socket
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from prefect import Task, flow
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext, TagsContext, get_settings_context

from components.common.errors import RollforgeError
from components.common.interrupt import Interrupt, signal_handlers
from components.common.targets import Section
from tasks import DEFAULT_VARIABLES
from tasks.config.command import RunnerSettings
from tasks.runtime.code import code_digest, library_versions
from tasks.runtime.fingerprints import Fingerprint
from tasks.runtime.ray_head import LOOPBACK, ray_head

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_MAX_RETRIES = 3  # Ray reruns a shard this many times if its worker dies.


class Cluster:
    """Connects to Ray when it first gets work, so that a cached run never starts Ray."""

    def __init__(self, settings: RunnerSettings, run_folder: Path, interrupt: Interrupt) -> None:
        self.settings, self._run_folder, self._interrupt = settings, run_folder, interrupt
        self._runner: Any = None
        self._open = ExitStack()

    def split(self, items: Sequence[Result]) -> list[Sequence[Result]]:
        """Splits `items` in order into `runner.workers` shards, however many nodes are alive."""
        count = min(self.settings.workers, len(items))
        return [
            items[at * len(items) // count : (at + 1) * len(items) // count] for at in range(count)
        ]

    def map(
        self, name: str, shards: Sequence[Callable[[], Result]], sections: Sequence[Section] = ()
    ) -> list[Result]:
        """Runs the shards. Each worker must have the same version of the code in `sections`."""
        if not self.settings.address:
            os.environ.update(LOOPBACK)
        import ray
        from prefect_ray.context import remote_options

        self._runner = self._runner or self._open.enter_context(self._connected())
        task = Task(_work, name=f"{name}_shard", cache_policy=NO_CACHE, persist_result=False)
        modules = Fingerprint(list(sections)).modules
        needs = {"num_cpus": self.settings.cpus, "num_gpus": self.settings.gpus}

        def submit(shard: Callable[[], Result]) -> Any:
            # By default a worker on a GPU exits after each task, and would load its model anew.
            with remote_options(**needs, max_retries=_MAX_RETRIES, max_calls=0):
                return self._runner.submit(task, {"job": _Job(shard, self._run_folder, modules)})

        futures = [_without_flow_arguments(submit, shard) for shard in shards]
        waiting = {future.wrapped_future: future for future in futures}
        try:
            while waiting:
                self._interrupt.check()
                for done in ray.wait(list(waiting), timeout=0.1)[0]:
                    waiting.pop(done).result()  # The first failure cancels the other shards.
            return [future.result() for future in futures]
        except ray.exceptions.RayError as error:
            cause = " ".join(str(error).split())[-400:]
            raise RollforgeError(f"Ray could not finish a {name} shard: {cause}") from error
        finally:
            for unfinished in waiting:
                ray.cancel(unfinished, force=True)

    def close(self) -> None:
        self._runner = None
        self._open.close()

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        import ray
        from prefect_ray import RayTaskRunner

        settings = self.settings
        with ExitStack() as stack:
            if address := settings.address:
                _check_listening(address)
            else:
                cpus = settings.workers * settings.cpus
                address = stack.enter_context(ray_head(cpus, self._run_folder / "ray.log"))
            variables = {name: os.environ[name] for name in DEFAULT_VARIABLES}
            # Ray puts the working folder first on its workers' path, where a user's own tasks.py
            # would shadow ours. Ray also replaces the signal handlers as it connects and leaves.
            with signal_handlers(), chdir(Path(__file__).parents[2]):
                try:
                    ray.init(
                        address,
                        runtime_env={"env_vars": variables},
                        logging_level=logging.ERROR,
                        log_to_driver=False,
                    )
                except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
                    cause = " ".join(str(error).split())[:400]
                    raise RollforgeError(f"runner.address={address}: {cause}") from error
            stack.callback(signal_handlers()(ray.shutdown))
            _check_nodes(settings, [node for node in ray.nodes() if node["Alive"]])
            yield stack.enter_context(RayTaskRunner())


class _Job:
    """Holds a shard and its requirements. Prefect does not traverse a plain object's attributes."""

    def __init__(self, shard: Callable[[], Any], run_folder: Path, modules: list[str]) -> None:
        self.shard, self.run_folder = shard, run_folder
        self.modules, self.software = modules, _software(modules)
        self.working_folder, self.search_path = Path.cwd(), sys.path


def _work(job: _Job) -> Any:
    """Runs a shard on a worker, after checking that the worker has the same files and code."""
    here = f"the Ray worker on {socket.gethostname()}"
    if not job.run_folder.is_dir():
        raise RollforgeError(
            f"{here} does not see {job.run_folder}; put home= on a folder that every node shares"
        )
    if job.working_folder.is_dir():
        os.chdir(job.working_folder)
    sys.path += [path for path in job.search_path if path not in sys.path]  # --config-dir
    for name, found in _software(job.modules).items():
        if job.software[name] != found:
            raise RollforgeError(f"{here} has another version of {name} than this machine")
    try:
        return job.shard()
    except Exception as error:  # Pickling the error loses its traceback.
        error.add_note(f"On {here}:\n{traceback.format_exc()}")
        raise


def _software(modules: list[str]) -> dict[str, str]:
    """Returns the versions of code and libraries, without build tags such as +cpu."""
    libraries = {name: found.partition("+")[0] for name, found in library_versions().items()}
    code = {module.partition(":")[0]: code_digest(module) for module in modules}
    return {"rollforge": code_digest("tasks.rollout", "tasks.judge")} | code | libraries


def _empty_flow() -> None:
    """This empty flow replaces the real one in the context that Prefect sends to a worker."""


def _without_flow_arguments(function: Callable[..., Result], *arguments: Any) -> Result:
    """Calls `function` in a context without the flow's arguments, which Prefect would pickle."""
    bare = {"flow": flow(_empty_flow), "parameters": {}}
    contexts = [get_settings_context().model_copy(), TagsContext.get().model_copy()]
    contexts += [found.model_copy(update=bare)] if (found := FlowRunContext.get()) else []

    def within() -> Result:
        with ExitStack() as stack:
            for context in contexts:
                stack.enter_context(context)
            return function(*arguments)

    return contextvars.Context().run(within)


def _check_listening(address: str) -> None:
    """Fails at once if no Ray head listens there. Ray itself would retry for minutes."""
    if address == "auto":
        return
    parts = urlsplit(f"//{address}")
    try:
        socket.create_connection((parts.hostname, parts.port or 0), timeout=10).close()
    except (OSError, ValueError) as error:
        raise RollforgeError(f"runner.address={address}: no Ray head answers ({error})") from error


def _check_nodes(settings: RunnerSettings, nodes: list[dict[str, Any]]) -> None:
    api = urlsplit(get_settings_context().settings.api.url or "").hostname
    others = {node["NodeManagerHostname"] for node in nodes} - {socket.gethostname()}
    if others and api in ("127.0.0.1", "localhost", "::1"):
        raise RollforgeError(
            f"Ray's node {min(others)} cannot reach Prefect on this machine's {api}; set "
            "PREFECT_API_URL to a server that every node reaches"
        )
    needs = {"CPU": settings.cpus, "GPU": settings.gpus}
    if any(all(node["Resources"].get(n, 0) >= needs[n] for n in needs) for node in nodes):
        return
    lack = f"no Ray node has runner.cpus={settings.cpus} and runner.gpus={settings.gpus:g}"
    if not settings.address:
        raise RollforgeError(lack)
    log.warning("%s; waiting for one to join", lack)
