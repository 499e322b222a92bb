"""The settings for how the weave agent writes and chooses blocks, remembers, and asks for help."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from components.common.settings import Phrase, Settings, merged
from components.sampling.endpoint import EndpointSettings

Written = Literal["orientation", "action", "expectation", "observation_inference", "evaluation"]

_BLOCKS = {
    "orientation": ("Is this a sound plan for the next step?", 256),
    "action": ("Does this action do what the orientation planned?", 512),
    "expectation": ("Does this say what the action should bring about?", 128),
    "observation_inference": ("Is this what to look at next?", 128),
    "evaluation": ("Does this check that the action had the expected effect?", 256),
}


class BlockSettings(Settings):
    # Yes/no questions that rate candidates, averaged in log-odds. There may be none.
    questions: tuple[Phrase, ...]
    max_tokens: PositiveInt  # The longest block of this type.
    candidates: PositiveInt = 4  # This many candidates are sampled at a time.


class Blocks(Settings):
    orientation: BlockSettings
    action: BlockSettings
    expectation: BlockSettings
    observation_inference: BlockSettings
    evaluation: BlockSettings

    @model_validator(mode="before")
    @classmethod
    def _fill(cls, given: Any) -> Any:
        usual = {kind: {"questions": [q], "max_tokens": n} for kind, (q, n) in _BLOCKS.items()}
        return merged(usual, given) if isinstance(given, dict) else given


class Search(Settings):
    # `sample` draws whole blocks. `tree` extends partial ones, and cannot use an endpoint.
    method: Literal["sample", "tree"] = "sample"
    budget: PositiveInt = 3  # The token budget, in sets of full-length candidates.
    good_enough: float = Field(0.5, ge=0, le=1)  # The P(yes) at which the search stops.
    step_tokens: PositiveInt = 16  # The tree search extends a draft by this many tokens.
    # If no action passes the linters, this many more are begun for the model, as far as a tool's
    # name. It is never done in scoring, or at an endpoint.
    opened: NonNegativeInt = 0
    # A candidate is drawn by a softmax over its rating, or at random from the top quantile.
    pick: Literal["softmax", "quantile"] = "softmax"
    temperature: PositiveFloat = 0.5  # The temperature of the softmax over log-odds.
    quantile: float = Field(0.25, gt=0, le=1)  # The top share of candidates to pick from.


class MemorySettings(Settings):
    # The model describes blocks of these types, so that `recall` can find them.
    describe: tuple[Written, ...] = ("orientation", "action")
    # The model that embeds notes and situations.
    embedder: Phrase = "sentence-transformers/all-MiniLM-L6-v2"
    near: float = Field(0.45, ge=-1, le=1)  # A note is recalled at this cosine similarity.


class TutorSettings(Settings):
    # The model that is asked for advice. None asks no model.
    endpoint: EndpointSettings | None = None
    ask_user: bool = False  # If true, you are asked at the terminal after as many poor ticks again.
    patience: PositiveInt = 2  # The tutor is asked after this many poor ticks in a row.
