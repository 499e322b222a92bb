"""Manages a run's vLLM servers: it starts them, loads weights, and restarts any that are lost."""

import asyncio
import logging
import os
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import torch

from components.common.errors import RollforgeError
from components.models.policy import Policy
from components.sampling.settings import SamplerSettings
from components.sampling.vllm.client import ServerLost, VllmClient
from components.sampling.vllm.sampler import VllmSampler
from components.sampling.vllm.server import VllmServer, server_flags, visible_gpu
from components.sampling.vllm.weights import Snapshot, check_server
from components.types import Ids, Sampler

log = logging.getLogger(__name__)

_PROBE_TOKENS = 256
_LOAD_SECONDS, _TIDY_SECONDS = 30, 2  # A stop waits this long for a load, and for the clean-up.


class VllmEngine:
    def __init__(
        self,
        policy: Policy,
        settings: SamplerSettings,
        base: Path,
        probe: Ids,
        scratch: Path,
        logs: Path,
    ) -> None:
        """`probe` is any text to check the first weights on. Later checks use a real turn."""
        self._policy, self._settings, self._scratch = policy, settings, scratch
        limit = getattr(policy.config, "max_position_embeddings", None) or settings.context_tokens
        self._context = min(limit, settings.context_tokens)
        self._probe_tokens = min(_PROBE_TOKENS, self._context - 1)
        self._probe = probe[-self._probe_tokens :]
        shared = policy.device.type == "cuda" and not settings.urls
        shared = shared and (not settings.gpus or (policy.device.index or 0) in settings.gpus)
        self.sleeps = shared if settings.sleep is None else settings.sleep
        self._servers = [] if settings.urls else self._own_servers(base, logs)
        self._losses = 0  # The number of times that a server was lost since the last full rollout.

    def serve(self, metrics: dict[str, float]) -> AbstractAsyncContextManager[Sampler]:
        tolerance = self._settings.probe_tolerance
        snapshot = Snapshot.take(self._policy, self._scratch, self._probe, tolerance)
        return self._serving(snapshot, metrics)

    async def start(self) -> None:
        """Starts the servers early. Otherwise `serve` starts any that are not running."""
        async with aiohttp.ClientSession() as session:
            await self._connect(session)

    def close(self) -> None:
        for server in self._servers:
            server.stop()

    @asynccontextmanager
    async def _serving(
        self, snapshot: Snapshot, metrics: dict[str, float]
    ) -> AsyncIterator[Sampler]:
        try:
            async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
                clients = await self._connect(session)
                began = time.monotonic()
                loads = [asyncio.create_task(self._load(client, snapshot)) for client in clients]
                try:
                    gaps = await asyncio.shield(asyncio.gather(*loads))
                    loaded = time.monotonic()
                    yield (sampler := VllmSampler(clients))
                except BaseException:
                    # A server that is still reading the snapshot must not lose its files.
                    await asyncio.wait(loads, timeout=_LOAD_SECONDS)
                    with suppress(ServerLost, RollforgeError, TimeoutError):
                        await asyncio.wait_for(self._release(clients, snapshot), _TIDY_SECONDS)
                    raise
                metrics["sampler/probe_gap"] = max(gaps)
                metrics["seconds/load_weights"] = loaded - began
                metrics["seconds/sampler"] = time.monotonic() - loaded
                await self._release(clients, snapshot)
            self._probe, self._losses = sampler.last[-self._probe_tokens :] or self._probe, 0
        except ServerLost as error:
            raise self._lost(error) from error
        finally:
            shutil.rmtree(snapshot.folder, ignore_errors=True)

    async def _connect(self, session: aiohttp.ClientSession) -> list[VllmClient]:
        if self.sleeps:
            torch.cuda.empty_cache()  # vLLM cannot use memory that torch still has cached.
        await asyncio.gather(*(server.start() for server in self._servers))
        given = [(url, os.environ.get("VLLM_API_KEY")) for url in self._settings.urls]
        addresses = given or [(server.url, server.key) for server in self._servers]
        return [VllmClient(session, url, key, self._settings) for url, key in addresses]

    async def _load(self, client: VllmClient, snapshot: Snapshot) -> float:
        if self.sleeps:
            await client.wake()
        await check_server(client, snapshot.probe, self._context)
        return await snapshot.load(client)

    async def _release(self, clients: list[VllmClient], snapshot: Snapshot) -> None:
        for client in clients:
            await snapshot.unload(client)
            if self.sleeps:
                await client.sleep()

    def _lost(self, error: ServerLost) -> Exception:
        """Returns a retryable error if the servers may be restarted, and otherwise a final one."""
        self.close()
        self._losses += 1
        if self._servers and self._losses <= self._settings.restarts:
            log.warning("%s; starting it again", error)
            return ServerLost(str(error))
        where = f" Its log is {self._servers[0].log}." if self._servers else ""
        return RollforgeError(f"{error}.{where} Run the same command again to carry on")

    def _own_servers(self, base: Path, logs: Path) -> list[VllmServer]:
        policy, settings = self._policy, self._settings
        rank = policy.model.peft_config["default"].r if policy.has_adapter else None
        gpus = settings.gpus or ((policy.device.index or 0,) * (policy.device.type == "cuda"))
        flags = server_flags(settings, policy.dtype_name, rank, self._context, cuda=bool(gpus))
        flags += ["--enable-sleep-mode"] * (self.sleeps and bool(gpus))
        environment = {"VLLM_ALLOW_RUNTIME_LORA_UPDATING": "True"} if rank else {}
        if self.sleeps or not rank:  # The dev routes need no key, so they are off unless needed.
            environment["VLLM_SERVER_DEV_MODE"] = "1"
        devices = {f"vllm-{gpu}": {"CUDA_VISIBLE_DEVICES": visible_gpu(gpu)} for gpu in gpus}
        return [
            VllmServer(settings, base, flags, environment | device, logs / f"{name}.log")
            for name, device in (devices or {"vllm": {}}).items()
        ]
