"""Everything that `fit` learns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import nn

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.compiler.composer.networks import Composition, DeferredComposer
from visualgebra.errors import QueryError
from visualgebra.index.training_images import TrainingImages
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.expression import Atom, Phrase
from visualgebra.language.names import name_key, normalize_name, quote
from visualgebra.logic.theory import Theory
from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.lengths import Lengths
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.scorer import Kind

K = TypeVar("K", bound=Kind)
M = TypeVar("M", bound=nn.Module)
T = TypeVar("T")
_NO_ROLES = "operators are learned from labels that were read with attribute= and object="


class NoHyperplaneError(QueryError, AttributeError):
    """A part of a query that one vector cannot hold. `hasattr(classifier, "coef_")` is then False."""


@dataclass(eq=False)
class Model:
    """A list of `kinds` of leaf, fitted to one backbone. A later kind is asked first, so it can refine an earlier one.

    Each leaf is made once, so that queries which share a variable share its scores.
    """

    fingerprint: Fingerprint
    terms: list[Term]  # the labelled concepts, with those that had too few examples
    encoder: Encoder  # gives the features that every one-vector classifier applies to
    kinds: tuple[Kind, ...] = ()
    composer: Composition | DeferredComposer | None = None
    trained_on: TrainingImages = field(default_factory=TrainingImages)
    label_checksums: dict[str, str] = field(default_factory=dict)  # by concept key, of the label files that `fit` saw
    report: dict[str, Any] = field(default_factory=dict)  # what the fit found, for people to read
    has_regions: bool = False  # whether the index of the fit had regions, so that new photos are given theirs
    length: float | None = None  # of its embeddings, where the encoder was not made from them and so cannot tell

    def __post_init__(self) -> None:
        self._made: dict[tuple[str, str], Any] = {}

    def plus(self, kind: Kind, **changes: Any) -> Model:
        """Return a copy with one more kind, and any `changes` to its fields."""
        return replace(self, kinds=(*self.kinds, kind), **changes)

    def kind(self, wanted: type[K]) -> K | None:
        """Return the model's kind of that class, for code that builds on it."""
        return next((kind for kind in self.kinds if isinstance(kind, wanted)), None)

    @property
    def device(self) -> torch.device:
        """Where its modules compute."""
        return self.encoder.mean.device

    @cached_property
    def lengths(self) -> Lengths:
        """How long its embeddings are."""
        return Lengths.of(self.fingerprint, self.length or self.encoder.usual_length)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """What a query may name."""
        return Vocabulary(self.terms, **{name: value for kind in self.kinds for name, value in kind.binding().items()})

    @property
    def theory(self) -> Theory:
        """What the logic knows of those names."""
        return self.vocabulary.theory

    @cached_property
    def learned(self) -> dict[str, Term]:
        """The labelled concepts that could be learned, by key."""
        return {name_key(term.name): term for term in self.terms if not term.problem}

    def words(self, name: str) -> str:
        """Return the text that stands for a concept: a label's value with no column, or else the name itself."""
        term = self.learned.get(name_key(name))
        return name if term is None else term.words

    @cached_property
    def pairs(self) -> dict[Phrase, int]:
        """The attribute-object pairs that have operators, each with the number of labelled images that showed it."""
        return {pair: count for kind in self.kinds for pair, count in kind.pairs(self).items()}

    @property
    def update_forgets(self) -> bool:
        """Whether to update a concept with fewer labels than it has learned from would lose some of them."""
        return any(kind.update_forgets for kind in self.kinds)

    def leaf(self, variable: Atom) -> Leaf:
        """Return the leaf that scores one of the logic's variables."""
        leaf = self._ask("leaf", variable, lambda kind: kind.leaf(self, variable))
        return self.linear_leaf(variable) if leaf is None else leaf

    def leaf_before(self, kind: Kind, variable: Atom) -> Leaf:
        """Return the leaf that the kinds before `kind` give a variable, for `kind` to refine."""
        found = (each.leaf(self, variable) for each in reversed(self.kinds[: self.kinds.index(kind)]))
        return next((leaf for leaf in found if leaf is not None), None) or self.linear_leaf(variable)

    def linear_leaf(self, variable: Atom) -> LinearLeaf:
        """Return the nearest that one vector on the whole image comes to a variable's leaf."""
        if (leaf := self._ask("linear", variable, lambda kind: kind.linear_leaf(self, variable))) is None:
            raise NoHyperplaneError(
                f"one hyperplane cannot hold {variable}: use the method 'exact', or export it as ONNX"
            )
        return leaf

    def locator(self, atom: Atom) -> Detector | None:
        """Return the detector that says where in an image an atom is seen, if any can."""
        return self._ask("locator", atom, lambda kind: kind.locator(self, atom))

    def locators(self, atom: Atom) -> list[Detector]:
        """Return an atom's own locator, or else those of its parts, as for a count or a relation."""
        own = self.locator(atom)
        return [own] if own is not None else [each for each in map(self.locator, atom.parts) if each is not None]

    def operator(self, name: str) -> nn.Module:
        """Return a copy of the operator of the attribute that `name` stands for."""
        makers = {each: make for kind in self.kinds for each, make in kind.operators_by_name(self).items()}
        for each in (*(term.name for term in self.vocabulary.lookup(name)), normalize_name(name)):
            if each in makers:
                return makers[each]()
        attributes = f"the attributes are {', '.join(map(quote, list(makers)[:30]))}"
        raise QueryError(f"{name!r} has no operator: {attributes if makers else _NO_ROLES}")

    def companions(self, leaves: Sequence[Leaf]) -> list[Leaf]:
        """Return other leaves that a pass over an index for these `leaves` would score at almost no cost."""
        return [leaf for kind in self.kinds for leaf in kind.companions(self, leaves)]

    def shared(self, purpose: str, key: str, make: Callable[[], T]) -> T:
        """Return a module or a tensor that several leaves share. `make` is called only the first time."""
        if (purpose, key) not in self._made:
            self._made.setdefault((purpose, key), make())
        return self._made[purpose, key]

    def _ask(self, purpose: str, atom: Atom, question: Callable[[Kind], M | None]) -> M | None:
        if (purpose, atom.key) not in self._made:
            found = next((module for module in map(question, reversed(self.kinds)) if module is not None), None)
            if found is not None and self.device.type != "cpu":
                found.to(self.device)
            self._made.setdefault((purpose, atom.key), found)
        return self._made[purpose, atom.key]
