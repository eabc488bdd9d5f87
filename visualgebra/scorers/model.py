"""Everything that `fit` learns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

import torch
from torch import nn

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.errors import QueryError
from visualgebra.index.training_images import TrainingImages
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.expression import Atom, Concept, Phrase, Remainder
from visualgebra.language.facts import Comparison
from visualgebra.language.names import name_key
from visualgebra.language.nouns import concept_key
from visualgebra.logic.theory import Theory
from visualgebra.scorers.corrections import Corrected, CorrectedObjects, Correction, LessDenied, Pooling
from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.modules.exclusive import Exclusive, OneOf
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.lengths import Lengths
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.modules.objects import ObjectModule
from visualgebra.scorers.scorer import Scorer

if TYPE_CHECKING:
    from visualgebra.compiler.composer.networks import Composition, DeferredComposer
    from visualgebra.scorers.concept import ConceptScorer
    from visualgebra.scorers.fact.scorer import FactScorer
    from visualgebra.scorers.phrase.scorer import PhraseScorer

T = TypeVar("T")
_ANY_THING = "thing"  # stands for a concept whose name says nothing of it


class NoHyperplaneError(QueryError, AttributeError):
    """A part of a query that one vector cannot hold. `hasattr(classifier, "coef_")` is then False."""


@dataclass(eq=False)
class Model:
    """The `scorers` that were fitted to one backbone, by their type of atom, and the `corrections` that answers taught.

    Each module is made once, so that queries which share a variable share its scores.
    """

    fingerprint: Fingerprint
    terms: list[Term]  # the labelled concepts, with those that had too few examples
    encoder: Encoder  # gives the features that every one-vector classifier applies to
    scorers: dict[type[Atom], Scorer[Any]] = field(default_factory=dict)
    corrections: dict[str, Correction] = field(default_factory=dict)  # by the key of a variable
    first_names: dict[str, str] = field(default_factory=dict)  # as `Labels` has them
    composer: Composition | DeferredComposer | None = None
    trained_on: TrainingImages = field(default_factory=TrainingImages)
    label_checksums: dict[str, str] = field(default_factory=dict)  # by concept key, of the label files that `fit` saw
    report: dict[str, Any] = field(default_factory=dict)  # what the fit found, for people to read
    has_regions: bool = False  # whether the index of the fit had regions, so that new photos are given theirs
    has_objects: bool = False  # whether those were objects, and not the cells of a grid
    length: float | None = None  # of its embeddings, where the encoder was not made from them and so cannot tell
    embedding_device: str | torch.device | None = "cpu"  # for new photos; unlike `device`, it may be MPS

    def __post_init__(self) -> None:
        self._made: dict[tuple[str, str], Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_made": {}, "report": self.anonymous_report}

    @property
    def anonymous_report(self) -> dict[str, Any]:
        """The report, less the parts that may name a photo or a path. A saved or pickled model has only this."""
        return {name: value for name, value in self.report.items() if name not in ("notes", "unmatched")}

    def plus(self, *scorers: Scorer[Any], **changes: Any) -> Model:
        """Return a copy with these scorers, and any `changes` to its fields."""
        return replace(self, scorers=self.scorers | {scorer.atom: scorer for scorer in scorers}, **changes)

    def scorer(self, atom: Atom) -> Scorer[Any]:
        """Return the scorer of an atom's type."""
        return next(self.scorers[each] for each in type(atom).__mro__ if each in self.scorers)

    @property
    def concepts(self) -> ConceptScorer:
        """The scorer of single names, on which the others build."""
        return cast("ConceptScorer", self.scorers[Concept])

    @property
    def facts(self) -> FactScorer | None:
        """The facts that it was fitted with."""
        return cast("FactScorer | None", self.scorers.get(Comparison))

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
        vocabulary = self.concepts.vocabulary(self.terms, self.facts.names if self.facts else ())
        trusted = {key for key, each in self.corrections.items() if each.trust > 0.5} - self.label_checksums.keys()
        names = [*(term.name for term in self.terms), *self.first_names] if vocabulary.open_words else []
        vocabulary.answered_words = {name_key(name): self.words(name) for name in names if name_key(name) in trusted}
        return vocabulary

    @property
    def theory(self) -> Theory:
        """What the logic knows of those names."""
        return self.vocabulary.theory

    @cached_property
    def learned(self) -> dict[str, Term]:
        """The labelled concepts that could be learned, by key."""
        return {name_key(term.name): term for term in self.terms if not term.problem}

    def words(self, name: str) -> str:
        """Return the text that stands for a concept: its first name, a label's value with no column, or the name."""
        term, taught = self.learned.get(key := name_key(name)), self.corrections.get(key)
        if taught is not None and taught.trust == 0:
            return _ANY_THING
        words = name if term is None else term.words
        return self.first_names.get(concept_key(name), words) if self.first_names else words

    @cached_property
    def pairs(self) -> dict[Phrase, int]:
        """The attribute-object pairs that have operators, each with the number of labelled images that showed it."""
        return cast("PhraseScorer", self.scorers[Phrase]).pairs(self)

    def module(self, atom: Atom) -> Leaf | None:
        """Return what an atom's scorer makes of it, before any correction."""
        return self.shared("module", atom.key, lambda: self.scorer(atom).module(self, atom))

    def leaf(self, variable: Atom) -> Leaf:
        """Return the corrected leaf of a variable that a scorer gives directly. `compiler.leaves` takes any."""
        leaf, taught = self.leaf_before_objects(variable), self.corrections.get(variable.key)
        objects = self.objects(variable) if taught and taught.objects.any() and isinstance(variable, Concept) else None
        if not isinstance(objects, CorrectedObjects):
            return leaf
        return self.shared("less denied", variable.key, lambda: LessDenied(leaf, objects).described_as(leaf))

    def leaf_before_objects(self, variable: Atom) -> Leaf:
        """Return that leaf without the answers for single objects. A noun's objects are built on it."""
        return self.shared("leaf", variable.key, lambda: self._among_classes(variable))

    def uncorrected_leaf(self, variable: Atom) -> Leaf:
        """Return that leaf as it was before any answer."""
        own = None if isinstance(variable, Remainder) else self.module(variable)
        return own or self._linear(variable)

    def linear_leaf(self, variable: Atom) -> LinearLeaf:
        """Return the nearest that one vector on the whole image comes to a variable's corrected leaf."""
        leaf, correction = self._linear(variable), self.corrections.get(variable.key)
        if correction is None or (correction.trust == 1 and not correction.linear.get().any()):
            return leaf
        linear, nameless = correction.linear.get().to(self.device), correction.nameless.to(self.device)
        vector = float(correction.trust) * (leaf.vector + linear) + nameless
        return self.shared("linear leaf", variable.key, lambda: LinearLeaf.of(self.encoder, vector).described_as(leaf))

    def corrected(self, variable: Atom, module: Leaf) -> Leaf:
        """Return a module with what answers taught about a variable added to its logits."""
        if (correction := self.corrections.get(variable.key)) is None:
            return module
        pooling = self.pooling(variable) if self.theory.regions else None
        return Corrected(module, correction, self.encoder, pooling).described_as(module)

    def pooling(self, variable: Atom) -> Pooling:
        """Return the module that weighs an image's regions by where a variable's atom is seen."""
        return self.shared("pooling", variable.key, lambda: Pooling(self.locators(_atom_of(variable))))

    def objects(self, thing: Atom) -> ObjectModule | None:
        """Return the module that finds each object of a noun or a phrase, if the model can."""

        def make() -> ObjectModule | None:
            found, taught = self.scorer(thing).objects(self, thing), self.corrections.get(self.variable_of(thing).key)
            return CorrectedObjects(found, taught.objects) if found and taught and taught.objects.any() else found

        return self.shared("objects", thing.key, make)

    def variable_of(self, thing: Atom) -> Atom:
        """Return the variable under which a noun or a phrase has its correction."""
        return self.theory.remainder(thing) if isinstance(thing, Phrase) else thing

    def locator(self, atom: Atom) -> Detector | None:
        """Return the detector that says where in an image an atom is seen, if any can."""
        return self.shared("locator", atom.key, lambda: self.scorer(atom).locator(self, atom))

    def locators(self, atom: Atom) -> list[Detector]:
        """Return an atom's own locator, or else those of its parts, as for a count or a relation."""
        own = self.locator(atom)
        return [own] if own is not None else [each for each in map(self.locator, atom.parts) if each is not None]

    def shared(self, purpose: str, key: str, make: Callable[[], T]) -> T:
        """Return a module or a tensor that several leaves share. `make` is called only the first time."""
        if (purpose, key) not in self._made:
            made = make()
            if isinstance(made, nn.Module) and self.device.type != "cpu":
                made.to(self.device)
            self._made.setdefault((purpose, key), made)
        return self._made[purpose, key]

    def _linear(self, variable: Atom) -> LinearLeaf:
        atom = _atom_of(variable)
        if (leaf := self.shared("linear", variable.key, lambda: self.scorer(atom).linear(self, atom))) is None:
            raise NoHyperplaneError(
                f"one hyperplane cannot hold {variable}: use the method 'exact', or export it as ONNX"
            )
        return leaf

    def _among_classes(self, variable: Atom) -> Leaf:
        """Return a variable's leaf. Once one of some mutually exclusive classes is corrected, all are normalised."""
        classes = self._exclusive_classes(variable) if self.corrections else [variable]
        keys, plain = [each.key for each in classes], self.uncorrected_leaf(variable)
        if len(classes) == 1 or self.corrections.keys().isdisjoint(keys):
            return self.corrected(variable, plain)

        def make() -> Exclusive:
            return Exclusive([self.corrected(each, self.uncorrected_leaf(each)) for each in classes])

        return OneOf(self.shared("classes", keys[0], make), keys.index(variable.key)).described_as(plain)

    def _exclusive_classes(self, variable: Atom) -> list[Atom]:
        """Return the variables of which only one can hold, such as the values of a column. This is one of them."""
        if (column := self.theory.column(variable)) is None:
            return [variable]
        options: list[Atom] = [Concept(term.name) for term in self.learned.values()]
        if isinstance(variable, Remainder):
            options = [Remainder(Phrase(each.name, variable.words[-1])) for each in options]
        return [each for each in options if self.theory.column(each) == column]


def _atom_of(variable: Atom) -> Atom:
    return variable.atom if isinstance(variable, Remainder) else variable
