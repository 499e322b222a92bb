"""Packs a minibatch into prefix trees, so that tokens which examples share are computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from components.learning.examples import Example
from components.models.prefix_tree import PrefixTree, shared_length
from components.types import Ids

# The ids that the model must read, and the examples whose targets lie along them.
_Branch = tuple[Ids, list[Example]]


@dataclass
class Pack:
    """The input of one forward and backward pass. A target is a token that has a loss."""

    # There is one tree, except that a model which cannot read trees has one for each sequence.
    trees: list[PrefixTree] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    # For each target, the node whose output predicts it. Nodes are numbered across the trees.
    nodes: list[int] = field(default_factory=list)
    start_logprobs: list[float] | None = None  # The learner's own scores from before the update.

    def __len__(self) -> int:
        return sum(map(len, self.trees))

    def add(self, context: Ids, examples: list[Example], may_branch: bool) -> None:
        if not (self.trees and may_branch):
            self.trees.append(PrefixTree())
        offset, path = len(self) - len(self.trees[-1]), self.trees[-1].add(context)
        self.nodes += [offset + path[at - 1] for example in examples for at in example.positions]
        self.examples += examples


def fold(examples: Sequence[Example], budget: int) -> Iterator[Pack]:
    """Yields packs of at most `budget` nodes. A budget of 0 also keeps trees from branching.

    An example or a preference pair is never split, so one over the budget gets its own pack.
    """
    pack, previous = Pack(), tuple[int, ...]()
    for branches in _pairs(examples) if examples and examples[0].rejected else _branches(examples):
        new = 0
        for context, _ in branches:
            new += len(context) - shared_length(context, previous)
            previous = context
        if pack.nodes and (not budget or len(pack) + new > budget):
            yield pack
            pack = Pack()
        for context, members in branches:
            pack.add(context, members, may_branch=budget > 0)
    if pack.nodes:
        yield pack


def _pairs(examples: Sequence[Example]) -> Iterator[list[_Branch]]:
    for chosen in sorted(examples, key=lambda example: example.ids):
        yield [(side.context, [side]) for side in (chosen, chosen.rejected) if side]


def _branches(examples: Sequence[Example]) -> Iterator[list[_Branch]]:
    """Yields, in sorted order, each context that is no prefix of another, with all it covers."""
    ordered = sorted(examples, key=lambda example: example.context)
    covered: list[Example] = []
    for example, following in zip_longest(ordered, ordered[1:]):
        covered.append(example)
        context = example.context
        if following is None or following.context[: len(context)] != context:
            yield [(context, covered)]
            covered = []
