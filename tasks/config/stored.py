"""Reading the config in a `run.json`, whichever release wrote it."""

from typing import Any

from components.common.errors import RollforgeError
from components.common.targets import Section
from components.common.user_code import PlayLimits
from components.sampling.settings import SamplerSettings
from tasks.config.command import RunnerSettings

Values = dict[str, Any]

LOSSES = {
    None: "components.learning.losses.policy_gradient.PolicyGradient",
    "sft": "components.learning.losses.sft.Sft",
    "dpo": "components.learning.losses.dpo.Dpo",
}
_DPO_KEYS = ("beta", "sft_weight")


def with_loss_section(values: Values) -> Values:
    """`train.method=dpo train.beta=0.2` is another way to write `loss=dpo loss.beta=0.2`."""
    if not isinstance(values.get("loss", {}), dict):
        return values
    if not isinstance(values.get("train", {}), dict):  # The typed config refuses that, and only it.
        return values | {"loss": {"_target_": LOSSES[None]} | values.get("loss", {})}
    train: Values = dict(values.get("train", {}))
    loss: Section = dict(values.get("loss", {}))
    method = train.pop("method", None)
    if method not in (None, "sft", "dpo"):
        raise RollforgeError(f"train.method={method}: choose sft or dpo, or name a loss with loss=")
    loss.setdefault("_target_", LOSSES[method])
    loss |= {key: train.pop(key) for key in _DPO_KEYS if key in train}
    return values | {"train": train, "loss": loss}


def upgraded(config: Values) -> Values:
    """A training run's config as this release would store it. Nothing that it names is imported."""
    if "batches" in last_phase(config):
        return config
    batches = "logs" if "method" in config.get("train", ()) else "rollouts"
    config = with_loss_section(config) | {"batches": "clients" if "swarm" in config else batches}
    if config["loss"]["_target_"] == LOSSES["sft"]:  # DPO's settings were stored for SFT too.
        config["loss"] = {"_target_": LOSSES["sft"]}
    if isinstance(config.get("rollout"), dict):
        fixed = {"max_refills": 0, "revisit_share": 0.0}
        config["rollout"] = PlayLimits().model_dump() | fixed | config["rollout"]
    if config["loss"]["_target_"] == LOSSES[None]:
        config["loss"] = {"uniform": 0.0} | config["loss"]
    if config["batches"] == "rollouts":
        config = {"teacher": None} | config
    if "min_reward" in (config.get("filter") or ()):
        config["filter"] = {"require_reply": True} | config["filter"]
    if "batch_size" in config.get("train", ()):
        config["train"] = {"batch_by_prefix": False} | config["train"]
    if "include_zero" in (config.get("filter") or ()):
        config["filter"] = {"include_dead_ends": True} | config["filter"]
    if "model" in config:
        config["model"] = {"chat_template_kwargs": {}} | config["model"]
    if "sleep" in config:  # A weave run.
        config["env"] = {"scored_by": "sound_actions", "train_levels": [1, 2, 3]} | config["env"]
        config["sleep"] = {"learn_from": "all"} | config["sleep"]
        config["demonstrations"] = {"tasks": 0, "levels": [1, 2]}
    if "runner" in config:
        config["runner"] = RunnerSettings().model_dump() | config["runner"]
    if sampler := config.get("sampler"):
        config["sampler"] = SamplerSettings().model_dump(mode="json") | sampler
        if sampler.get("gpu_memory") == 0.5 and not sampler.get("gpus"):  # Unset, it means this.
            config["sampler"]["gpu_memory"] = None
    return {"rounds": 1, "resume_from": None, "rehearse": False} | config


def phases_of(config: Values) -> dict[str, Values]:
    """By name. The only phase of a recipe has none, and is stored at the top level."""
    return dict(config.get("phases", {"": config}))


def last_phase(config: Values) -> Values:
    return [*phases_of(config).values()][-1]
