"""The leaves of labelled concepts and phrases that are learned on whole images."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from visualgebra.backbones.word_vectors import WordVectors
from visualgebra.errors import QueryError
from visualgebra.labels.vocabulary import MIN_EXAMPLES, Vocabulary
from visualgebra.language.expression import Atom, Concept, Phrase
from visualgebra.scorers.concept.whole_image.fitting import fit_classifiers
from visualgebra.scorers.concept.whole_image.layout import Layout
from visualgebra.scorers.concept.whole_image.updating import adjustment, moved_rows
from visualgebra.scorers.lesson import Lesson
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.linear import LinearLeaf, LinearRivals
from visualgebra.scorers.phrase.attribute_operator import AttributeOperator
from visualgebra.scorers.phrase.on_regions import phrase_of
from visualgebra.scorers.phrase.operators import OperatorSpace
from visualgebra.scorers.phrase.pair_classifiers import PairClassifiers
from visualgebra.scorers.scorer import FitJob, Kind, Stored, is_concept
from visualgebra.scorers.settings import Operators, to_json
from visualgebra.scorers.solvers.linear import apply_platt

_LIKELY = 3.0  # the logit that two attributes of an image are on the same object, which one vector cannot tell


@dataclass(frozen=True, eq=False)
class OnWholeImages(Kind):
    """A linear classifier for each row of the `layout`, and operators for phrases where labels have the two roles."""

    layout: Layout
    raw: Tensor  # the classifiers before calibration
    calibration: Tensor  # a slope and an offset for each
    operators: PairClassifiers | None = None
    adjustments: Tensor | None = None  # what `update` has added to the calibrated classifiers
    svm: bool = False  # whether `raw` holds the weights of SVMs

    @classmethod
    def fit(cls, model: Model, job: FitJob) -> Model:
        layout, nothing = Layout(model.terms), model.encoder.mean.new_zeros
        if job.labels is None:
            return model.plus(cls(layout, nothing(0, model.encoder.width + 1), nothing(2, 0)))
        fitted = fit_classifiers(model, job, job.labels, layout)
        kind = cls(layout, fitted.raw, fitted.calibration, fitted.operators, svm=job.svm)
        return model.plus(kind, encoder=fitted.encoder, report=model.report | fitted.report)

    def updated(self, before: Model, after: Model, lesson: Lesson) -> Self:
        if not lesson.terms:
            return self
        layout = Layout(after.terms)
        raw, calibration, adjustments = moved_rows(self, layout, before, after.encoder.width)
        for term in lesson.terms:
            row = layout.row(term.name)
            start = apply_platt(raw[row][None], calibration[:, row, None])
            adjustments[row] = adjustment(after.encoder, start, lesson, term)
        return replace(self, layout=layout, raw=raw, calibration=calibration, adjustments=adjustments)

    @property
    def update_forgets(self) -> bool:  # type: ignore[override]
        """What `fit` learned stays, and what an earlier update added does not."""
        return self.adjustments is not None

    def settings(self) -> dict[str, Any]:
        return {"svm": self.svm, "operators": self.operators and to_json(self.operators.space.settings)}

    def tensors(self) -> dict[str, Tensor]:
        tensors = {"raw": self.raw, "calibration": self.calibration}
        if self.adjustments is not None:
            tensors["adjustments"] = self.adjustments
        return tensors | (self.operators.state_dict(prefix="gates.") if self.operators else {})

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self:
        operators = None
        if settings := stored.manifest["operators"]:
            held = stored.under("gates")
            space = OperatorSpace(Operators(**settings), model.encoder.width, len(held["shared"]), held["space.starts"])
            parts = (held[name] for name in ("shared", "counts", "frequencies", "words"))
            operators = stored.restore("gates", PairClassifiers(space, *parts))
        names = [name for name in ("raw", "calibration", "adjustments") if name in stored.tensors]
        tensors = {name: stored.tensors[name].to(stored.device) for name in names}
        return cls(Layout(model.terms), operators=operators, svm=stored.manifest["svm"], **tensors)

    def binding(self) -> dict[str, Any]:
        return {"open_object": self._word_vectors.knows} if self._word_vectors else {}

    def leaf(self, model: Model, variable: Atom) -> Leaf | None:
        is_ours = variable.key in self.layout.rows or model.theory.is_conditional(variable)
        return model.linear_leaf(variable) if is_ours else None

    def linear_leaf(self, model: Model, variable: Atom) -> LinearLeaf | None:
        if (phrase := phrase_of(variable)) is not None:
            return self._phrase(model, phrase)
        if variable.key in self.layout.rows:
            return self._concept(model, self.layout.rows[variable.key])
        if is_concept(variable) and self.operators and self._word_vectors and not model.vocabulary.open_words:
            shares = self.operators.likeness(self._word(variable.name))
            leaf = LinearLeaf.of(model.encoder, shares @ self._primitives[self.layout.objects])
            leaf.uncalibrated = variable.text
            leaf.note = f"the object {variable.name!r} comes from its word vector, and not from labels"
            return leaf
        return None

    def pairs(self, model: Model) -> dict[Phrase, int]:
        if self.operators is None:
            return {}
        attributes, objects = self.layout.names(self.layout.attributes), self.layout.names(self.layout.objects)
        rows = zip(attributes, self.operators.counts.long().tolist(), strict=True)
        return {Phrase(name, target): n for name, counts in rows for target, n in zip(objects, counts, strict=True)}

    def operators_by_name(self, model: Model) -> dict[str, Callable[[], nn.Module]]:
        if self.operators is None:
            return {}
        names, find = self.layout.names(self.layout.attributes), partial(self._object_vector, model.vocabulary)
        return {
            name: partial(AttributeOperator, self.operators.space, position, model.encoder, find)
            for position, name in enumerate(names)
        }

    def _object_vector(self, vocabulary: Vocabulary, name: str) -> Tensor:
        assert self.operators is not None
        objects = self.layout.names(self.layout.objects)
        if labelled := [term.name for term in vocabulary.find(name) if term.name in objects]:
            return self.operators.space.objects[objects.index(labelled[0])]
        if self._word_vectors is None:
            raise QueryError(f"{name!r} is no labelled object, and a new one needs Operators(word_vectors=…)")
        return self.operators.new_object(self._word(name))

    def companions(self, model: Model, leaves: Sequence[Leaf]) -> Sequence[Leaf]:
        """The adapter is nearly all of a scan's cost, so a scan for one concept may as well score them all."""
        if not model.encoder.hidden or not any(isinstance(leaf, LinearLeaf) for leaf in leaves):
            return ()
        return [model.linear_leaf(Concept(term.name)) for term in self.layout.terms]

    @cached_property
    def _primitives(self) -> Tensor:
        calibrated = apply_platt(self.raw, self.calibration)
        return calibrated if self.adjustments is None else calibrated + self.adjustments

    @cached_property
    def _word_vectors(self) -> WordVectors | None:
        source = self.operators and self.operators.space.settings.word_vectors
        return WordVectors(source) if source else None

    def _word(self, name: str) -> Tensor:
        assert self._word_vectors is not None, "binding lets a new object through only with word vectors"
        return torch.from_numpy(self._word_vectors([name])).to(self.raw.device)

    def _concept(self, model: Model, row: int) -> LinearLeaf:
        term = self.layout.terms[row]
        if term.single_valued:
            rows = self.layout.groups[column := str(term.column)]
            rivals = model.shared("column", column, lambda: LinearRivals(model.encoder, self._primitives[rows]))
            leaf = LinearLeaf(rivals, rows.index(row))
        else:
            leaf = LinearLeaf.of(model.encoder, self._primitives[row])
        if min(term.positives, term.negatives) < MIN_EXAMPLES:
            leaf.uncalibrated = Concept(term.name).text
        if self.svm:
            leaf.svm = self.raw[row]
        return leaf

    def _phrase(self, model: Model, phrase: Phrase) -> LinearLeaf | None:
        if len(phrase.words) > 2:
            return LinearLeaf.of(
                model.encoder, model.encoder.on_features(torch.zeros_like(model.encoder.mean), _LIKELY)
            )
        if phrase.negated:
            plain = model.linear_leaf(model.theory.remainder(Phrase(*phrase.words)))
            leaf = LinearLeaf.of(model.encoder, -plain.vector)
            leaf.uncalibrated = plain.uncalibrated
            return leaf
        layout = self.layout
        attribute, target = map(layout.row, phrase.words)
        is_object = target in layout.objects or (target is None and self._word_vectors is not None)
        if self.operators is None or attribute not in layout.attributes or not is_object:
            return None
        position, term = layout.attributes.index(attribute), layout.terms[attribute]
        rivals = [position]
        if term.single_valued:
            rivals = [at for at, row in enumerate(layout.attributes) if layout.terms[row].column == term.column]

        def make() -> LinearRivals:
            vectors = model.shared("object", phrase.object.key, lambda: self._on_object(phrase.object, target))
            return LinearRivals(model.encoder, vectors[rivals], exhaustive=layout.one_attribute)

        leaf = LinearLeaf(model.shared(f"attribute {rivals[0]}", phrase.object.key, make), rivals.index(position))
        if target is not None and not self.operators.counts[position, layout.objects.index(target)]:
            leaf.note = (
                f"no labelled image shows {phrase}: it is composed from its words, and its probability may run high"
            )
        return leaf

    def _on_object(self, target: Concept, row: int | None) -> Tensor:
        """Return a classifier for each attribute, given that the image shows the object."""
        assert self.operators is not None
        if row is None:
            vectors = self.operators.vectors(self.operators.new_object(self._word(target.name)), -1)
        else:
            vectors = self.operators.of_known(self.layout.objects.index(row))
        return vectors if self.adjustments is None else vectors + self.adjustments[self.layout.attributes]
