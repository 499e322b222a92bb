"""Puts a Hugging Face folder among a run's artifacts, as a model that MLflow can load.

`mlflow.transformers.log_model` would load the tokenizer and copy the weights. This writes the
same layout, in which the files are hard links wherever MLflow's artifacts are on the same disk.
MLflow refuses symbolic links that lead out of its folder.
"""

import importlib.metadata
import platform
from contextlib import suppress
from pathlib import Path

import yaml

from tasks.runtime.run_files import RunFiles

_MARK = "MLmodel"
_PACKAGES = ("mlflow", "transformers", "torch", "accelerate")


def publish(files: RunFiles, path: str, model: Path) -> None:
    """Writes it at `path` in the run's artifacts, unless it is there."""
    if files.has(f"{path}/{_MARK}"):
        return
    for file in (file for file in model.iterdir() if file.is_file()):
        is_weights = file.suffix == ".safetensors"
        for folder in ["model"] if is_weights else ["model", "components/tokenizer"]:
            if not (files.folder and _linked(file, files.folder / path / folder / file.name)):
                files.put(file, f"{path}/{folder}")
    # MLmodel goes last, so that a kill leaves nothing that looks whole.
    for name, text in _descriptions(files.run_id).items():
        files.put_text(f"{path}/{name}", text)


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
