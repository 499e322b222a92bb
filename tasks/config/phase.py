"""A phase is a source of batches and a loss. These are the phases that learn from rollouts."""

from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from components.common.settings import Phrase, Settings
from components.common.targets import Section, checked, resolve
from components.envs.weave import WeaveEnv
from components.judges.weighted import JudgeSection
from components.learning.guard import EarlyStopSettings, GuardSettings
from components.learning.settings import LearnerSettings, RolloutSettings, TrainSettings
from components.swarm.pool import SwarmSettings
from components.types import POLICY, Loss
from tasks.config.play import PlayConfig, env_class

FunctionSection = Annotated[Section, AfterValidator(partial(checked, None))]


class CheckpointSettings(Settings):
    # A checkpoint is saved, and scored on the proxy banks, after this many steps.
    every_steps: PositiveInt = 20
    # An unscored checkpoint is saved whenever this long passes without one.
    every_minutes: PositiveFloat = 10
    # How many are kept, of the newest, the best, and the one that a collapse would return to. With
    # 1, the last is exported and not the best.
    keep: int = Field(3, ge=1, le=3)


class TeacherSettings(Settings):
    source: Phrase  # A run, a model's folder or Hub id, or the URL of a vLLM server.
    # The model whose tokenizer a server uses, if the path that it reports is not on this machine.
    tokenizer: Phrase | None = None

    @property
    def url(self) -> str | None:
        return self.source if self.source.startswith(("http://", "https://")) else None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.tokenizer and not self.url:
            raise ValueError("tokenizer is for a teacher that is a server")
        if self.url and "@" in self.url:
            raise ValueError("a URL is stored with the run, so give its key in VLLM_API_KEY")
        return self


class Phase(PlayConfig):
    """The settings that every phase has. A subclass adds those of its source of batches."""

    not_in_cache_key: ClassVar[tuple[str, ...]] = (
        *("evaluation", "runner", "learner", "checkpoints", "budget_minutes"),
        *("host", "port", "swarm"),
    )
    gives: ClassVar[tuple[str, ...]]  # The values of `Loss.learns_from` that its batches suit.
    # If true, its model replaces the one before only if it scores no worse on the proxy bank.
    must_match_proxy: ClassVar[bool] = False
    repeats: ClassVar[bool] = True  # Whether the same settings give the same batches.
    unused_settings: ClassVar[tuple[str, ...]] = ()  # Inherited fields that it has no use for.
    why_unused: ClassVar[str]  # What a user is told who sets what only other phases take.

    batches: str
    seed: NonNegativeInt = Field(0, lt=2**63)  # Seeds every random draw, and any new weights.
    train: TrainSettings = TrainSettings()
    loss: Annotated[Section, AfterValidator(partial(checked, Loss))]  # The loss to minimise.
    learner: LearnerSettings = LearnerSettings()
    checkpoints: CheckpointSettings = CheckpointSettings()
    guard: GuardSettings = GuardSettings()
    # Training stops early so that the whole run fits in this time.
    budget_minutes: PositiveFloat | None = None

    @model_validator(mode="after")
    def _check_phase(self) -> Self:
        learner, sampler = self.learner, self.sampler
        if (wanted := resolve(self.loss)[0].learns_from) not in self.gives:
            name = self.loss["_target_"]
            raise ValueError(f"loss: {name} learns from {wanted}, and not from {self.batches}")
        if self.model.four_bit and sampler.urls:
            raise ValueError("model.four_bit cannot use sampler.urls: their base is not rounded")
        if learner.strategy == "fsdp" and self.train.offload_optimizer:
            raise ValueError("learner.strategy=fsdp needs train.offload_optimizer=false")
        if learner.strategy == "fsdp" and self.model.four_bit:
            raise ValueError("learner.strategy=fsdp cannot shard model.four_bit; take ddp")
        if sampler.servers and learner.gpus:
            raise ValueError("Ray may give sampler.servers any GPU, so leave out learner.gpus")
        learning = learner.gpus or range(learner.processes)
        if learner.processes > 1 and (both := set(sampler.gpus) & set(learning)):
            raise ValueError(
                f"GPU {min(both)} is in both sampler.gpus and learner.gpus, which default to the "
                "first ones; give each its own"
            )
        return self

    @model_validator(mode="after")
    def _check_mps(self) -> Self:
        if self.model.device != "mps":
            return self
        if self.learner.processes > 1:
            raise ValueError("model.device=mps takes no learner.processes above 1")
        dropout = self.model.lora and self.model.lora.dropout and resolve(self.loss)[0].uses_dropout
        if dropout and self.train.checkpoint_activations:
            raise ValueError(
                "model.device=mps: torch cannot repeat a dropout mask there, so the gradient would "
                "be wrong. Set model.lora.dropout=0 or train.checkpoint_activations=false"
            )
        return self

    def ray_places_learner(self) -> bool:
        """A GPU's number means one on this machine, so naming any keeps the learner here."""
        names_gpus = self.learner.gpus or self.sampler.gpus
        return self.runner.name == "ray" and self.learner.processes > 1 and not names_gpus

    @classmethod
    def train_keys(cls) -> set[str]:
        return set(cls.model_fields["train"].default.model_dump())

    def by_role(self) -> dict[str, Self]:
        """The settings of each model. Only a team has more than one."""
        return {POLICY: self}

    def is_trained(self) -> bool:
        return True

    def check_recipe(self, rounds: int, rehearse: bool) -> None:
        """Raises ValueError if this phase cannot be run with these settings of its recipe."""

    def idle_settings(self, rounds: Any) -> list[str]:
        """The keys that it takes, but that its other settings leave with no effect."""
        return []

    def samples(self, rounds: int) -> bool:
        """Whether `sampler` plays any episodes."""
        return True

    def run_stem(self, recipe: str) -> str:
        """The start of the run's name, unless the user gives one."""
        return recipe

    def scope(self, run_name: str | None) -> str | None:
        """If not None, the phase shares training steps only with runs of the same scope."""
        return None


class OnlinePhase(Phase):
    """Learns from episodes that the model plays as it trains."""

    gives: ClassVar[tuple[str, ...]] = ("rollouts",)
    why_unused: ClassVar[str] = "a recipe that trains on its own rollouts has no use for that"

    rollout: RolloutSettings = RolloutSettings()
    judge: JudgeSection  # Gives each episode the reward that is trained on.
    advantage: FunctionSection  # Turns rewards into advantages.
    filter: FunctionSection  # Chooses which groups of episodes are trained on.
    # RAGEN's stopping rule. It is off by default, as it cannot tell mastery from collapse.
    early_stop: EarlyStopSettings | None = None

    @field_validator("filter", mode="before")
    @classmethod
    def _check_filter(cls, given: Any) -> Any:
        if isinstance(given, dict) and "_target_" not in given:
            raise ValueError("that filter is for logs; take min_p, top_p, top_k or none")
        return given

    @model_validator(mode="after")
    def _check_online(self) -> Self:
        if self.rollout.max_staleness and (self.sampler.name != "vllm" or self.sampler.sleep):
            raise ValueError("rollout.max_staleness needs sampler=vllm, without sampler.sleep")
        if self.rollout.is_adaptive() and (
            self.rollout.max_staleness or self.batches != "rollouts"
        ):
            raise ValueError(
                "rollout.max_refills and rollout.revisit_share choose problems by earlier results, "
                "so they do not go with rollout.max_staleness, a team or a swarm"
            )
        if self.advantage["_target_"].endswith(".no_advantage") and not self.has_teacher():
            raise ValueError("this recipe needs a teacher: add teacher=RUN, a model or a vLLM URL")
        return self

    def has_teacher(self) -> bool:
        return False


class RolloutPhase(OnlinePhase):
    batches: Literal["rollouts"]
    # A model to distil from. `teacher=RUN` is short for `teacher.source=RUN`.
    teacher: TeacherSettings | None = None

    def has_teacher(self) -> bool:
        return self.teacher is not None

    @model_validator(mode="after")
    def _check_env(self) -> Self:
        if not self.env:
            raise ValueError("this recipe needs an env: add env=prompts, env=gym, or one of yours")
        if issubclass(env_class(self.env), WeaveEnv):
            raise ValueError(
                "blocks that a search picked are off-policy, so env=weave takes "
                "+recipe=weave_bootstrap and no online recipe"
            )
        self.require_roles([POLICY])
        return self


class RoleSettings(OnlinePhase):
    """One model whose episodes are played by others: a member of a team, or a swarm's server."""

    unused_settings: ClassVar[tuple[str, ...]] = ("env", "evaluation")

    frozen: bool = False  # If true, it plays and is not trained.

    @model_validator(mode="after")
    def _check_role(self) -> Self:
        if self.rollout.max_staleness or self.budget_minutes:
            raise ValueError("a swarm or a team takes no budget_minutes or rollout.max_staleness")
        if self.runner.name == "ray":
            raise ValueError("a swarm or a team takes no runner=ray")
        return self

    def is_trained(self) -> bool:
        return not self.frozen


class ClientPhase(RoleSettings):
    """Learns from the episodes that clients play through a swarm server."""

    repeats: ClassVar[bool] = False

    batches: Literal["clients"]
    role: str | None = None  # Which of a team's models is served.
    # The address to listen on. Any other than the default needs `ROLLFORGE_SWARM_TOKEN`.
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8642, ge=0, le=65535)  # The port to listen on. 0 takes any free port.
    swarm: SwarmSettings = SwarmSettings()

    def check_recipe(self, rounds: int, rehearse: bool) -> None:
        if rehearse or rounds > 1:
            raise ValueError("a swarm takes no rehearse or rounds")

    def run_stem(self, recipe: str) -> str:
        return "-".join(filter(None, ["swarm", recipe, self.role]))

    def scope(self, run_name: str | None) -> str | None:
        """No setting says what the clients do, so runs with different names share no steps."""
        return f"swarm {run_name} {self.role}"


class TeamPhase(OnlinePhase):
    """Several models play one workflow. Outside `roles`, the settings are the first learner's."""

    batches: Literal["team"]
    roles: dict[str, RoleSettings]  # The roles that have a model of their own.

    @model_validator(mode="after")
    def _check_team(self) -> Self:
        self.require_roles([*self.roles, *self.agent.get("shares", ())])
        learners = [role for role in self.roles.values() if role.is_trained()]
        if len({role.rollout.model_dump_json(exclude={"temperature"}) for role in learners}) > 1:
            raise ValueError("the roles play the same episodes, so their rollout sizes must agree")
        return self

    def by_role(self) -> dict[str, Any]:
        return dict(self.roles)
