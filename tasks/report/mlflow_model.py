"""Puts a Hugging Face folder among a run's artifacts, as a model that MLflow can load.

`mlflow.transformers.log_model` would load the tokenizer and copy the weights. This writes the
same layout, in which the files are hard links wherever MLflow's artifacts are on the same disk.
MLflow refuses symbolic links that lead out of its folder.
"""

import importlib.metadata
import platform
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from tasks.runtime.tracking import local_artifacts

_MARK = "MLmodel"
_PACKAGES = ("mlflow", "transformers", "torch", "accelerate")


def publish(client: Any, run_id: str, path: str, model: Path) -> None:
    """Writes it at `path` in the run's artifacts, unless it is there."""
    if any(file.path == f"{path}/{_MARK}" for file in client.list_artifacts(run_id, path)):
        return
    root = local_artifacts(client, run_id)
    for file in (file for file in model.iterdir() if file.is_file()):
        is_weights = file.suffix == ".safetensors"
        for folder in ["model"] if is_weights else ["model", "components/tokenizer"]:
            if not (root and _linked(file, root / path / folder / file.name)):
                client.log_artifact(run_id, str(file), f"{path}/{folder}")
    # MLmodel goes last, so that a kill leaves nothing that looks whole.
    for name, text in _descriptions(run_id).items():
        client.log_text(run_id, text, f"{path}/{name}")


def _linked(file: Path, link: Path) -> bool:
    with suppress(OSError):  # As across two disks.
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.hardlink_to(file)
        return True
    return False


def _descriptions(run_id: str) -> dict[str, str]:
    from mlflow.models import Model

    python = platform.python_version()
    versions = {name: importlib.metadata.version(name).partition("+")[0] for name in _PACKAGES}
    model = Model(run_id=run_id)
    model.add_flavor(
        "python_function",
        loader_module="mlflow.transformers",
        python_version=python,
        env={"virtualenv": "python_env.yaml"},
    )
    model.add_flavor(
        "transformers",
        task="text-generation",
        instance_type="TextGenerationPipeline",
        model_binary="model",
        pipeline_model_type="AutoModelForCausalLM",
        components=["tokenizer"],
        tokenizer_type="AutoTokenizer",
        transformers_version=versions["transformers"],
    )
    environment = {"python": python, "dependencies": ["-r requirements.txt"]}
    return {
        "requirements.txt": "".join(f"{name}=={version}\n" for name, version in versions.items()),
        "python_env.yaml": yaml.safe_dump(environment),
        _MARK: model.to_yaml(),
    }
