"""Labelled concepts and their phrases as linear classifiers of the whole image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import torch
from torch import Tensor

from visualgebra.backbones.word_vectors import WordVectors
from visualgebra.errors import DataError, QueryError
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import Concept, Phrase
from visualgebra.language.names import quote
from visualgebra.scorers.deferred import Deferred
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.linear import LinearClasses, LinearLeaf
from visualgebra.scorers.operators.by_hand import AttributeOperator
from visualgebra.scorers.operators.space import OperatorSpace
from visualgebra.scorers.scorer import Stored, prefixed
from visualgebra.scorers.settings import Operators, to_json
from visualgebra.scorers.solvers.linear import apply_platt
from visualgebra.scorers.training_data import TrainingData
from visualgebra.scorers.whole_image.fitting import Fitted, fit_classifiers
from visualgebra.scorers.whole_image.layout import Layout
from visualgebra.scorers.whole_image.pair_classifiers import PairClassifiers
from visualgebra.scorers.whole_image.pair_fitting import antonyms_of, fit_operators
from visualgebra.storage.checksums import digest

_PAIR_TENSORS = ("shared", "counts", "frequencies", "words", "calibration")


@dataclass(frozen=True, eq=False)
class WholeImageClassifiers:
    """A linear classifier for each row of the `layout`, and for phrases where the labels have the two roles.

    They are `fitted` when first needed. `key` tells them from those that the same labels give under other settings.
    """

    layout: Layout
    fitted: Deferred[Fitted]
    operators: Operators | None = None  # the settings that were asked for, where there are phrases
    svm: bool = False
    key: str = ""

    @classmethod
    def of(cls, model: Model, data: TrainingData) -> Self:
        """Return the classifiers that some data will teach."""
        layout, settings = Layout(model.terms), data.settings
        if not layout.terms:
            raise DataError(
                f"no concept can be learned from {len(data.rows):,} labelled images: {model.terms[0].problem}"
            )
        if operators := settings.operators if layout.has_phrases else None:
            antonyms_of(data, layout)  # so that a wrong name is an error now
        key = digest(settings.svm, settings.adapter, settings.seed)
        return cls(layout, Deferred(train=partial(fit_classifiers, model, data, layout)), operators, settings.svm, key)

    def complete(self) -> None:
        """Train all that was deferred, so that it can be saved."""
        if pairs := self.fitted.get().pairs:
            pairs.space.get()

    def settings(self) -> dict[str, Any]:
        """Return what to store in a saved model's manifest."""
        pairs = self.fitted.value and self.fitted.value.pairs
        operators = self.operators and to_json(replace(self.operators, share=pairs.share) if pairs else self.operators)
        return {"classifiers": list(self.layout.rows), "svm": self.svm, "operators": operators}

    def tensors(self) -> dict[str, Tensor]:
        """Return what to store in a saved model's weights: all that has been trained so far."""
        if (fitted := self.fitted.value) is None:
            return {}
        tensors = {"raw": fitted.raw, "calibration": fitted.calibration}
        if pairs := fitted.pairs:
            tensors |= prefixed({name: getattr(pairs, name) for name in _PAIR_TENSORS}, "gates")
            tensors |= pairs.space.value.state_dict(prefix="gates.space.") if pairs.space.value else {}
        return tensors

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self | None:
        """Return the classifiers as they were saved, or None if the model had no labels."""
        if not (keys := stored.manifest.get("classifiers")):
            return None
        layout, data, svm, pairs = Layout(model.terms, keys), stored.data, stored.manifest["svm"], None
        operators = Operators(**settings) if (settings := stored.manifest["operators"]) else None
        if "raw" not in stored.tensors and data is not None:
            later = Deferred(train=lambda: fit_classifiers(model, data.get(), layout))
            options = stored.manifest["options"]
            return cls(layout, later, operators, svm, digest(svm, options["adapter"], options["seed"]))
        raw, calibration = (stored.tensors[name].to(stored.device) for name in ("raw", "calibration"))
        if operators is not None:
            held = stored.under("gates")
            if "space.starts" not in held and data is not None:
                space = Deferred(train=lambda: fit_operators(model, data.get(), layout, model.encoder))
            else:
                blank = OperatorSpace(operators, model.encoder.width, len(held["shared"]), held["space.starts"])
                space = Deferred(stored.restore("gates.space", blank))
            tensors = {name: held[name].to(stored.device) for name in _PAIR_TENSORS}
            pairs = PairClassifiers(space, share=operators.share or 0.0, **tensors)
        fitted = Deferred(Fitted(model.encoder, raw, calibration, pairs, {}))
        return cls(layout, fitted, operators, svm, digest(raw.cpu().numpy()))

    @cached_property
    def word_vectors(self) -> WordVectors | None:
        """The vectors by which an object that no label names can be scored."""
        source = self.operators and self.operators.word_vectors
        return WordVectors(source) if source else None

    @property
    def pair_classifiers(self) -> PairClassifiers | None:
        """The classifiers of phrases, if the labels had attributes and objects."""
        return self.fitted.get().pairs if self.operators else None

    @cached_property
    def _calibrated(self) -> Tensor:
        return apply_platt(self.fitted.get().raw, self.fitted.get().calibration)

    def leaf(self, model: Model, concept: Concept) -> LinearLeaf:
        """Return the leaf of a concept that has a row."""

        def make() -> LinearLeaf:
            row = self.layout.rows[concept.key]
            if (term := self.layout.terms[row]).single_valued:
                rows = self.layout.groups[column := str(term.column)]
                classes = model.shared("column", column, lambda: LinearClasses(model.encoder, self._calibrated[rows]))
                leaf = LinearLeaf(classes, rows.index(row))
            else:
                leaf = LinearLeaf.of(model.encoder, self._calibrated[row])
            leaf.svm = self.fitted.get().raw[row] if self.svm else None
            return leaf

        return model.shared("whole image", concept.key, make)

    def companions(self, model: Model, leaves: Sequence[Leaf]) -> list[Leaf]:
        """Return the leaves that a scan for these `leaves` may as well score, as the adapter is nearly all its cost."""
        if not model.encoder.hidden or not any(isinstance(leaf, LinearLeaf) for leaf in leaves):
            return []
        return [self.leaf(model, Concept(term.name)) for term in self.layout.terms]

    def new_object(self, model: Model, name: str) -> LinearLeaf:
        """Return the leaf of an object that no label names, from the labelled ones whose words are like it."""
        assert self.pair_classifiers is not None
        shares = self.pair_classifiers.likeness(self._word(model, name))
        leaf = LinearLeaf.of(model.encoder, shares @ self._calibrated[self.layout.objects])
        leaf.note = f"the object {name!r} comes from its word vector, and not from labels"
        return leaf

    def pairs(self) -> dict[Phrase, int]:
        """Return each attribute on each object, with the number of labelled images that showed the pair."""
        if self.pair_classifiers is None:
            return {}
        attributes, objects = self.layout.names(self.layout.attributes), self.layout.names(self.layout.objects)
        rows = zip(attributes, self.pair_classifiers.counts.long().tolist(), strict=True)
        return {Phrase(name, target): n for name, counts in rows for target, n in zip(objects, counts, strict=True)}

    def pair_leaf(self, model: Model, phrase: Phrase) -> LinearLeaf | None:
        """Return the leaf of a labelled attribute, given that the image shows the phrase's object."""
        layout = self.layout
        attribute, target = map(layout.row, phrase.words)
        is_object = target in layout.objects or (target is None and self.word_vectors is not None)
        if attribute not in layout.attributes or not is_object or (pairs := self.pair_classifiers) is None:
            return None
        position, term = layout.attributes.index(attribute), layout.terms[attribute]
        classes = [position]
        if term.single_valued:
            classes = [at for at, row in enumerate(layout.attributes) if layout.terms[row].column == term.column]

        def on_object() -> Tensor:
            if target is None:
                return pairs.of_new(self._word(model, phrase.object.name))
            return pairs.of_known(layout.objects.index(target))

        def make() -> LinearClasses:
            vectors = model.shared("object", phrase.object.key, on_object)
            return LinearClasses(model.encoder, vectors[classes], exhaustive=layout.one_attribute)

        leaf = LinearLeaf(model.shared(f"attribute {classes[0]}", phrase.object.key, make), classes.index(position))
        if target is not None and not pairs.counts[position, layout.objects.index(target)]:
            leaf.note = (
                f"no labelled image shows {phrase}: it is composed from its words, and its probability may run high"
            )
        return leaf

    def attribute_position(self, name: str, vocabulary: Vocabulary) -> int:
        """Return the position among the operators of the attribute that `name` stands for."""
        if (position := self.layout.find_attribute(name, vocabulary)) is None:
            names = ", ".join(map(quote, self.layout.names(self.layout.attributes)[:30]))
            raise QueryError(f"{name!r} has no operator: the attributes are {names}")
        return position

    def operator(self, model: Model, name: str) -> AttributeOperator:
        """Return a copy of an attribute's operator, to call by hand."""
        assert self.pair_classifiers is not None
        position = self.attribute_position(name, model.vocabulary)
        space = self.pair_classifiers.space.get()
        return AttributeOperator(space, position, model.encoder, partial(self._object_vector, model))

    def _object_vector(self, model: Model, name: str) -> Tensor:
        assert self.pair_classifiers is not None
        objects = self.layout.names(self.layout.objects)
        if labelled := [term.name for term in model.vocabulary.find(name) if term.name in objects]:
            return self.pair_classifiers.space.get().objects[objects.index(labelled[0])]
        if self.word_vectors is None:
            raise QueryError(f"{name!r} is no labelled object, and a new one needs Operators(word_vectors=…)")
        return self.pair_classifiers.new_object(self._word(model, name))

    def _word(self, model: Model, name: str) -> Tensor:
        assert self.word_vectors is not None, "binding lets a new object through only with word vectors"
        return torch.from_numpy(self.word_vectors([name])).to(model.device)
