"""Collecting logs: from the scripted agent, from the run's own model, or from an endpoint."""

from components.agents.collector import Collector, CollectSettings
from components.common.seeds import derive_seed
from components.common.targets import Section
from components.logs.journal import write_all
from components.types import POLICY, Artifact, ChatModel
from tasks.config.logs import LogsConfig
from tasks.runtime.inputs import Role
from tasks.runtime.resident import models_in_memory
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage

LOGS = "logs.jsonl"


def collect(config: LogsConfig, round_number: int = 1, player: Role | None = None) -> Artifact:
    """After the first round, the logs always come from the newest model, which is `player`."""
    source = "model" if round_number > 1 else config.collect.source
    settings = config.collect.model_copy(update={"source": source})
    seed = derive_seed(config.seed, "collect", round_number)
    assert config.env
    collected = collect_logs(
        config.env, config.agent_section(), settings, seed, player if source == "model" else None
    )
    journal = current_run().home / "journals" / collected.info["journal"]
    for path in (journal, journal.with_name(f".{journal.name}.lock")):
        path.unlink(missing_ok=True)  # The cache holds the result now.
    return collected


@stage("collect", title="collect logs")
def collect_logs(
    env: Section, agent: Section, settings: CollectSettings, seed: int, player: Role | None
) -> Artifact:
    """Each attempt is added to a journal as it ends, so after a stop only the rest are played."""
    run = current_run()
    journal = (
        run.home / "journals" / f"{collect_logs.key(env, agent, settings, seed, player)}.jsonl"
    )
    collector = Collector(run.build(env), run.build(agent), settings, seed, journal)
    if player and collector.left:
        with models_in_memory({POLICY: player}) as models:

            def chat_model() -> ChatModel:
                return models[POLICY].chat_model(settings.temperature, player.max_new_tokens)

            run.interrupt.run(collector.run(chat_model))
        run.unload()
    elif collector.left:
        run.interrupt.run(collector.run())
    parents, source = [player.base.artifact] if player else [], settings.source
    info = {"source": source, "synthetic": source == "scripted", "journal": journal.name}
    return run.store.put(
        "collected", parents, lambda folder: write_all(folder / LOGS, collector.logs()), info
    )
