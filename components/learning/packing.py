"""A batch of examples, folded into prefix trees of a bounded size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from components.learning.examples import Example
from components.models.prefix_tree import PrefixTree, shared_length
from components.types import Ids


@dataclass
class Pack:
    """A tree and its targets. A node has as many targets as there were draws from it."""

    tree: PrefixTree = field(default_factory=PrefixTree)
    nodes: list[int] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    advantages: list[float] = field(default_factory=list)
    old_logprobs: list[float] = field(default_factory=list)
    allowed: list[Ids | None] = field(default_factory=list)
    start_logprobs: list[float] | None = None  # The learner's own, from before the update.

    def add(self, context: Ids, examples: list[Example]) -> None:
        path = self.tree.add(context)
        for example in examples:
            for position in example.positions:
                self.nodes.append(path[position - 1])
                self.tokens.append(example.ids[position])
            self.weights += example.weights
            self.advantages += example.advantages
            self.old_logprobs += example.old_logprobs
            self.allowed += example.allowed


def fold(examples: Sequence[Example], budget: int) -> Iterator[Pack]:
    """Trees of at most `budget` nodes. A longer context stands alone, so 0 means no branching."""
    pack, previous = Pack(), ()
    for context, members in _longest_contexts(examples):
        new = len(context) - shared_length(context, previous)
        if pack.nodes and len(pack.tree) + new > budget:
            yield pack
            pack = Pack()
        pack.add(context, members)
        previous = context  # type: ignore[assignment]
    if pack.nodes:
        yield pack


def _longest_contexts(examples: Sequence[Example]) -> Iterator[tuple[Ids, list[Example]]]:
    """In sorted order, the contexts that begin no other, each with the examples that it covers."""
    by_context: dict[Ids, list[Example]] = {}
    for example in examples:
        by_context.setdefault(example.ids[: example.positions[-1]], []).append(example)
    contexts = sorted(by_context)
    covered: list[Example] = []
    for context, following in zip(contexts, [*contexts[1:], ()], strict=False):
        covered += by_context[context]
        if following[: len(context)] != context:
            yield context, covered
            covered = []
