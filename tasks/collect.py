"""Collect logs: from the scripted agent, from the run's own model, or from an endpoint."""

from pathlib import Path
from typing import Any

from components.agents.collector import Collector
from components.common.seeds import derive_seed
from components.common.targets import build
from components.io.files import json_digest
from components.logs.journal import write_all
from components.types import Artifact
from tasks.runtime.fingerprints import code_digest, section_digest
from tasks.runtime.run import Run
from tasks.runtime.stage import stage

LOGS = "logs.jsonl"


def _reads(run: Run[Any]) -> list[Any]:
    config, settings = run.config, run.config.collect
    own = settings.model_dump(include={"tasks", "attempts", "temperature", "mistake_share"})
    agent = config.agent.model_dump()
    endpoint = settings.endpoint and settings.endpoint.identity()
    return [own, endpoint, agent, config.env, section_digest(config.env), config.seed]


@stage("collect", code=["tasks.collect"], reads=_reads)
def collect(run: Any, source: str, round_number: int, model: dict[str, Any] | None) -> Artifact:
    """`model` says which weights speak, and how, if they are the run's own."""
    config = run.config
    key = [_reads(run), source, round_number, model, code_digest("tasks.collect"), run.cache_scope]
    journal = config.home / "journals" / f"{json_digest(key)}.jsonl"
    settings = config.collect.model_copy(update={"source": source})
    seed = derive_seed(config.seed, "collect", round_number)
    env = build(config.env)
    agent = build({"_target_": env.default_agent, **config.agent.model_dump()})
    collector = Collector(env, agent, settings, seed, journal)
    if source != "model":
        run.interrupt.run(collector.run())
    elif collector.left:
        player = run.load_player(with_server=True)
        limits = settings.temperature, agent.max_new_tokens
        run.interrupt.run(collector.run(lambda: player.chat_model(*limits)))
        run.unload()

    def write(folder: Path) -> None:
        write_all(folder / LOGS, collector.logs())

    parents = [run.base] if model else []
    info = {"source": source, "synthetic": source == "scripted", "journal": journal.name}
    return run.store.put("collected", parents, write, info)


def forget_journal(run: Run[Any], collected: Artifact) -> None:
    """Once the cache holds the result."""
    if "journal" not in collected.info:
        return
    journal = run.config.home / "journals" / collected.info["journal"]
    for path in (journal, journal.with_name(f".{journal.name}.lock")):
        path.unlink(missing_ok=True)
