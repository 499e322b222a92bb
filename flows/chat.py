"""Talk to a run's model, or any model or adapter. With port=, serve it as an OpenAI endpoint.

python -m flows.chat source=RUN_OR_MODEL [system=TEXT] [temperature=0.7] [max_tokens=1024]
python -m flows.chat source=RUN_OR_MODEL port=8000
"""

if __name__ == "__main__":  # The command reads its arguments before it pays for the imports below.
    from flows.cli import run_and_exit

    run_and_exit("chat")

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from components.common.interrupt import Interrupt, Interrupted
from components.io.store import Store
from components.models.placement import describe
from components.models.source import find_source
from components.sampling.settings import SamplerSettings
from components.swarm.api import HttpThread
from components.swarm.standalone import serve
from components.types import POLICY
from flows.cli import command, output
from flows.cli.configs import configure_chat as configure
from flows.cli.conversation import converse
from tasks.config.chat import ChatConfig
from tasks.runtime.preflight import check_sampling

if TYPE_CHECKING:
    from components.sampling.loaded import LoadedModel


def start(arguments: list[str]) -> None:
    config, interrupt = configure(arguments), Interrupt()
    # A port that is in use is refused before the model is loaded.
    http = None if config.port is None else HttpThread("127.0.0.1", config.port)
    loaded = _load(config, interrupt)
    output.say(f"model: {describe(loaded.placement)}")
    new_model = partial(loaded.chat_model, config.temperature, config.max_tokens)
    if http is None:
        converse(new_model, config.system, interrupt)
        return
    with interrupt.listening(), suppress(Interrupted):
        output.say(f"Serving {config.source} at {http.url}/v1, to any API key. Ctrl-C stops it.")
        interrupt.run(serve(new_model(), POLICY, http))


def _load(config: ChatConfig, interrupt: Interrupt) -> "LoadedModel":
    from components.learning.merge import merge_adapter
    from components.sampling.loaded import LoadedModel

    check_sampling(config.model)
    source = find_source(str(config.model.path), config.model.revision, "source")
    if not source.base:
        return LoadedModel.load_frozen(source.folder, config.model, SamplerSettings(), interrupt)
    with Store(config.home / "store").scratch_folder() as folder:
        merge_adapter(source, folder)
        return LoadedModel.load_frozen(folder, config.model, SamplerSettings(), interrupt)


def main(arguments: Sequence[str]) -> int:
    return command("chat", arguments)
