"""A vLLM server of the run's own, which never outlives it."""

import asyncio
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import aiohttp

from components.common.errors import RollforgeError
from components.common.processes import start_program, stop_program
from components.sampling.settings import SamplerSettings

_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # All that --max-lora-rank takes.
_ENVIRONMENT = {  # What the user has set wins.
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "VLLM_CPU_KVCACHE_SPACE": "2",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
}


def find_python(settings: SamplerSettings) -> str:
    """A relative path is looked for in the working folder, and then beside this checkout."""
    for root in ("", Path(__file__).parents[3]):
        if found := shutil.which(str(Path(root, settings.python).expanduser())):
            return str(Path(found).absolute())  # Not resolved: the link is what selects a venv.
    raise RollforgeError(
        f"sampler.python={settings.python}: no such program. Run `make setup-vllm`, give "
        "sampler.urls, or choose sampler=transformers"
    )


def server_flags(
    settings: SamplerSettings, dtype: str, lora_rank: int | None, context: int, cuda: bool
) -> list[str]:
    flags = [
        *("--dtype", dtype),
        *("--max-model-len", str(context)),
        *("--generation-config", "vllm"),
        *("--logprobs-mode", "processed_logprobs"),  # After the temperature and the choices.
        *("--max-logprobs", "-1"),
        *("--load-format", "safetensors"),
        "--disable-uvicorn-access-log",
    ]
    if lora_rank:
        rank = next((rank for rank in _LORA_RANKS if rank >= lora_rank), None)
        if rank is None:
            raise RollforgeError(f"model.lora.rank={lora_rank}: vLLM serves at most 512")
        flags += ["--enable-lora", "--max-lora-rank", str(rank)]
    if not cuda:
        return [*flags, "--enforce-eager"]
    return [*flags, "--gpu-memory-utilization", str(settings.gpu_memory)]


def visible_gpu(index: int) -> str:
    """The name of torch's device `index`, for another process's CUDA_VISIBLE_DEVICES."""
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return str(index)
    names = [name for name in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if name]
    if index >= len(names):
        raise RollforgeError(f"sampler.gpus has {index}, and {len(names)} GPUs are visible")
    return names[index]


class VllmServer:
    def __init__(
        self,
        settings: SamplerSettings,
        model: Path,
        flags: Sequence[str],
        environment: dict[str, str],
        log: Path,
    ) -> None:
        self.url = ""
        self.key = secrets.token_hex(16)
        self.log = log
        self._settings = settings
        python = find_python(settings)
        self._command = [
            *(python, "-P", "-m", "vllm.entrypoints.launchers.api_server.entry"),
            *("--model", str(model), "--served-model-name", "base", *flags, *settings.arguments),
        ]
        defaults = {name: os.environ.get(name, value) for name, value in _ENVIRONMENT.items()}
        path = os.pathsep.join([str(Path(python).parent), *os.get_exec_path()])  # For its ninja.
        self._environment = defaults | environment | {"VLLM_API_KEY": self.key, "PATH": path}
        self._process: subprocess.Popen[bytes] | None = None
        self._ready = False

    async def start(self, session: aiohttp.ClientSession) -> None:
        """Returns once it answers. One that has been started is left as it is."""
        process = self._process = self._process or self._launch()
        deadline = time.monotonic() + self._settings.start_seconds
        while not self._ready:
            if process.poll() is not None:
                raise self._failure(f"exited as it started: {self._last_error()}")
            if time.monotonic() > deadline:
                limit = self._settings.start_seconds
                raise self._failure(f"was not ready within sampler.start_seconds={limit:g}")
            await asyncio.sleep(0.25)
            self._ready = await self._answers(session)

    def stop(self) -> None:
        if self._process is not None:
            stop_program(self._process)
        self._process, self._ready = None, False

    def _launch(self) -> "subprocess.Popen[bytes]":
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            port = placeholder.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        command = [*self._command, "--host", "127.0.0.1", "--port", str(port)]
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            return start_program(command, self._environment, stdout=log, stderr=log)

    async def _answers(self, session: aiohttp.ClientSession) -> bool:
        try:
            async with session.get(f"{self.url}/health", timeout=aiohttp.ClientTimeout(5)) as reply:
                return reply.status == 200
        except (aiohttp.ClientError, TimeoutError):
            return False

    def _last_error(self) -> str:
        """The engine's own error comes first; those after it only say that the engine failed."""
        lines = self.log.read_bytes()[self._log_start :].decode(errors="replace").splitlines()
        errors = [line for line in lines if "Error: " in line or ": error: " in line]
        return (errors[:1] or lines[-1:] or ["it printed nothing"])[0].strip()[-400:]

    def _failure(self, cause: str) -> RollforgeError:
        self.stop()
        return RollforgeError(f"vLLM {cause}. Its log is {self.log}")
