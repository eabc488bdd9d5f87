"""`Algebra`: learn each concept once, then compile any query."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from visualgebra.backbones.backbone import Backbone, BackboneLike
from visualgebra.backbones.devices import choose_device
from visualgebra.classifier import DEFAULT_K, Classifier
from visualgebra.common.metrics import sigmoid
from visualgebra.common.progress import progress_bar
from visualgebra.common.randomness import seeded
from visualgebra.compiler.leaves import Leaves
from visualgebra.compiler.methods import METHODS, is_neural, with_form
from visualgebra.compiler.program import as_index
from visualgebra.compiler.regional_leaves import leaves_of
from visualgebra.errors import QueryError, VisualgebraError
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language import rules
from visualgebra.language.expression import Expression, Query
from visualgebra.models import saving
from visualgebra.models.model import Model
from visualgebra.modules.settings import Composer, Operators, require_one_of
from visualgebra.search import ranking, suggestion
from visualgebra.search.pairs import BOOST, describe, edit
from visualgebra.search.results import Results
from visualgebra.search.tagging import score_rules
from visualgebra.training import composer_data, finetuning, fitting
from visualgebra.training.report import fit_report
from visualgebra.training.training_set import TrainingSet, Validation, training_set
from visualgebra.training.updating import update_model

if TYPE_CHECKING:
    import pandas as pd

    from visualgebra.evaluation.held_out import Evaluation

_NOT_FITTED = "this Algebra is not fitted: call fit, or use Algebra.load"

Queries = Query | Iterable[Query]


class Algebra:
    """Learns each concept once, on one backbone's embeddings, and compiles any query about them.

    Fitted, it has `concepts_`, `untrainable_` (each rare concept, with the reason) and `report_`.

    Args:
        method: how queries are compiled: "exact", "neural" or "independent".
        composer: what `neural` joins vectors with: "gated", "mlp", "paper", a `Composer`, a torch module, or None.
        operators: how attributes act on objects: "residual", "paper" or an `Operators`.
        adapter: False forbids an adapter, and True demands one. By default, held-out images decide.
        primitives: "logistic" or "svm".
        device: where torch computes. By default, a GPU where there is one.
        seed: fixes every random choice of a fit.
        progress: show a progress bar.

    >>> len(Algebra(adapter=False).fit(index, labels).compile("leather boots AND NOT red").search(index, k=5))
    5
    """

    model_: Model
    backbone_: Backbone  # after `finetune`

    def __init__(
        self,
        *,
        method: str = "exact",
        composer: Any = "gated",
        operators: str | Operators = "residual",
        adapter: bool | None = None,
        primitives: str = "logistic",
        device: str | torch.device | None = None,
        seed: int = 0,
        progress: bool = False,
    ) -> None:
        self.method = method
        self.composer = composer
        self.operators = operators
        self.adapter = adapter
        self.primitives = primitives
        self.device = device
        self.seed = seed
        self.progress = progress

    def __repr__(self) -> str:
        state = f"{len(self.concepts_)} concepts" if hasattr(self, "model_") else "not fitted"
        return f"Algebra(method={self.method!r}, {state})"

    @property
    def leaves(self) -> Leaves:
        if not hasattr(self, "model_"):
            raise VisualgebraError(_NOT_FITTED)
        return self._leaves

    @property
    def _model(self) -> Model:
        return self.leaves.model

    @property
    def vocabulary(self) -> Vocabulary:
        return self._model.vocabulary

    def _bind(self, queries: Queries) -> list[Expression]:
        return [self.vocabulary.bind(query) for query in _several(queries)]

    def _adopt(self, model: Model) -> Algebra:
        self.model_, self._leaves = model, leaves_of(model)
        self.concepts_ = [term.name for term in model.layout.terms]
        self.untrainable_ = {term.name: term.problem for term in model.terms if term.problem}
        self.report_ = fit_report(model)
        return self

    def fit(
        self,
        index: Index,
        labels: Labels | None = None,
        *,
        expressions: Iterable[Query] | None = None,
        validation: Validation = None,
    ) -> Algebra:
        """Learn from the labelled images of an index. Unless the method is "neural", the composer waits until needed.

        Args:
            index: the images, labelled or not.
            labels: optional on a backbone that reads text.
            expressions: the only queries that the composer trains on. By default, random ones.
            validation: ids, labels or a share: images that only choose settings and calibrate. By default, folds do.

        Returns:
            Itself.

        >>> Algebra(adapter=False).fit(index, labels, validation=0.2)
        Algebra(method='exact', 10 concepts)
        """
        require_one_of("method", self.method, list(METHODS))
        require_one_of("primitives", self.primitives, ("logistic", "svm"))
        require_one_of("adapter", self.adapter, (None, True, False))
        composer = None if self.composer is None else Composer.of(self.composer)
        operators, device = Operators.of(self.operators), choose_device(self.device)
        if operators.relu:
            raise VisualgebraError("a phrase is a linear classifier, so an Algebra takes no operators with relu=True")
        with seeded(self.seed) as rng:
            data = training_set(index, labels, validation, rng)
            bound = None if expressions is None else [data.vocabulary.bind(query) for query in _several(expressions)]
            recipe = fitting.Recipe(operators, self.adapter, self.primitives == "svm", device)
            with progress_bar("fitting", fitting.STAGES, self.progress) as bar:
                model = fitting.fit_model(index, data, recipe, rng, bar.update)
        model.facts = labels.only_facts() if labels and labels.fact_columns else None
        composer = composer if model.fingerprint.width else None  # facts alone leave nothing to compose
        return self._with_composition(model, composer, index, data, bound, needed=is_neural(self.method))

    def update(self, index: Index, labels: Labels | None, concepts: str | Iterable[str]) -> Algebra:
        """Refit some concepts in milliseconds, as after a few more answers. All the others score as they did.

        Args:
            index: holds the labelled images.
            labels: all that is known of those concepts, not only what is new.
            concepts: their names, which may be new to the model.

        Returns:
            A new Algebra. Once many labels have been added, a whole `fit` is usually more accurate.

        >>> algebra.update(index, truth, "zipper").concepts_ == algebra.concepts_
        True
        """
        names = [concepts] if isinstance(concepts, str) else list(concepts)
        return copy.copy(self)._adopt(update_model(self._model, index, labels, names))

    def fit_composer(
        self,
        index: Index,
        labels: Labels | None = None,
        *,
        composer: Any,
        expressions: Iterable[Query] | None = None,
        validation: Validation = None,
        seed: int | None = None,
    ) -> Algebra:
        """Train another composer on these same primitives and operators.

        Args:
            index, labels, expressions, validation: as for `fit`.
            composer: as for `Algebra`.
            seed: in place of the algebra's own.

        Returns:
            A new algebra. This one is not changed.

        >>> algebra.fit_composer(index, labels, composer=Composer(steps=2)).composer.steps
        2
        """
        self._model.fingerprint.require(index.fingerprint, ours="the model", theirs="the index")
        data = training_set(index, labels, validation, np.random.default_rng(self.seed))
        bound = None if expressions is None else self._bind(expressions)
        other = copy.copy(self)
        other.composer, other.seed = composer, self.seed if seed is None else seed
        model = replace(self._model, trained_on=self._model.trained_on.plus(index, data.rows))
        return other._with_composition(model, Composer.of(composer), index, data, bound, needed=True)

    def _with_composition(
        self,
        model: Model,
        composer: Composer | None,
        index: Index,
        data: TrainingSet,
        bound: list[Expression] | None,
        *,
        needed: bool,
    ) -> Algebra:
        if composer is not None:
            model.composer = composer_data.prepare_composer(
                model, composer, index, data, bound, seed=self.seed, needed=needed, progress=self.progress
            )
        self._expressions = bound
        return self._adopt(model)

    def compile(
        self, query: Query, *, method: str | None = None, form: str | None = None, known: Labels | None = None
    ) -> Classifier:
        """Turn a query into a classifier, in milliseconds. A query of facts and example images alone needs no fit.

        Args:
            query: text or an `Expression`.
            method: "exact", "neural" or "independent"; by default, this Algebra's.
            form: "cnf" or "dnf": the method is then "neural", and it folds that normal form.
            known: labels whose facts the query may name, and the default `known` of `search` and `explain`.

        Returns:
            A `Classifier`.

        >>> algebra.compile("leather boots without zipper")
        Classifier('leather boots AND NOT zipper', method='exact')
        """
        method = with_form(method, form) or self.method
        if hasattr(self, "model_"):
            return Classifier(self.leaves, query, method, known=known)
        try:
            return Classifier(Model.blank(), query, method, known=known)
        except QueryError as error:
            raise (VisualgebraError(_NOT_FITTED) if error.name else error) from None

    def transform(self, x: Any) -> np.ndarray:
        """The features of `x`, an index or raw embeddings, that a neural classifier's `coef_` applies to.

        >>> algebra.transform(index).shape
        (400, 24)
        """
        parts = self.leaves.features.of_all(as_index(x, self._model.fingerprint))
        return np.concatenate([np.empty((0, self._model.encoder.width), np.float32), *parts])

    def decision_function(self, x: Any, queries: Queries, *, method: str | None = None) -> np.ndarray:
        """Score many queries in one pass over the images.

        Args:
            x: an index, or raw embeddings.
            queries: one, or several.
            method: in place of the algebra's own.

        Returns:
            Logits, images × queries.

        >>> algebra.decision_function(index, ["boots", "red AND NOT boots"]).shape
        (400, 2)
        """
        programs = [self.compile(query, method=method).program for query in _several(queries)]
        return ranking.score(programs, x, self._model.fingerprint)

    def tag(
        self, index: Index, queries: rules.Rules, *, method: str | None = None, known: Labels | None = None
    ) -> pd.DataFrame:
        """Score several named queries on every image, in one pass.

        Args:
            index: the images.
            queries: a file of `name: query` lines, or a mapping. A query may use the names before it.
            method: as for `compile`.
            known: labels, which replace predictions leaf by leaf and supply facts.

        Returns:
            A row for each image: its `id`, and each query's probability, or NaN where that hangs on a missing fact.

        >>> sorted(set(algebra.tag(index, {"smart": "leather boots AND NOT red"}, known=truth)["smart"]))
        [0.0, 1.0]
        """
        import pandas as pd

        logits = score_rules(queries, lambda query: self.compile(query, method=method, known=known), index)
        columns = {name: sigmoid(column) for name, column in logits.items()}
        return pd.DataFrame({"id": pd.Series(index.ids, dtype=object), **columns})

    def evaluate(self, index: Index, labels: Labels, queries: Queries = (), *, method: str | None = None) -> Evaluation:
        """Measure queries, and each concept, on labelled images that the fit did not see.

        Args:
            index: the images.
            labels: the truth. Where the model has learned from nearly all of these images, it is fitted again on folds.
            queries: one, several or none.
            method: in place of the algebra's own.

        Returns:
            An `Evaluation`, with the AP, AUC, equal error rate and calibration error of each.

        >>> algebra.evaluate(index, truth, "boots AND zipper").basis
        'measured on 100 labelled images that the fit did not see'
        """
        from visualgebra.evaluation.held_out import assess

        method = method or self.method
        facts = labels.only_facts(self.vocabulary.facts.without_order)
        bound = [self.compile(query, method=method, known=facts).query for query in _several(queries)]

        def refit(part: Labels) -> Model:
            again = copy.copy(self)
            again.composer = self.composer if is_neural(method) else None
            return again.fit(index, part.like(self.vocabulary)).model_

        return assess(self._model, index, labels, bound, method, refit, self.seed)

    def suggest(
        self, index: Index, queries: Queries, *, labels: Labels | None = None, k: int = DEFAULT_K
    ) -> pd.DataFrame:
        """Choose the images whose labels would help most. They are no fair sample: for that, see `Classifier.audit`.

        Args:
            index: the images to choose from.
            queries: one, or several, to be helped.
            labels: what is known already, and so is not asked.
            k: how many images.

        Returns:
            Rows of id, concept and an empty value. Saved as CSV and filled in with 1 and 0, it is a label file.

        >>> algebra.suggest(index, "boots AND zipper", labels=labels, k=3)["id"].nunique()
        3
        """
        import pandas as pd

        index = as_index(index, self._model.fingerprint)
        wanted = suggestion.suggest(self.leaves, _several(queries), index, labels, k, self.seed)
        return pd.DataFrame([(*pair, "") for pair in wanted], columns=["id", "concept", "value"], dtype=object)

    def describe(
        self,
        x: Any,
        images: str | Sequence[str] | None = None,
        *,
        k: int = 5,
        boost: float = BOOST,
        pairs: Iterable[tuple[str, str]] | None = None,
    ) -> pd.DataFrame:
        """Name the attribute-object pairs that images show, best first.

        Args:
            x: an index, or raw embeddings.
            images: the ids to describe; by default, all.
            k: how many pairs to give for each image.
            boost: a pair that no labelled image showed ranks as if this many times as likely, since a model
                underrates such pairs. It costs accuracy on the seen ones: use 1 if few images can show a new pair.
            pairs: the (attribute, object) pairs to choose among; by default, all.

        Returns:
            Rows of id, attribute, object, the phrase's own probability (with no boost), and whether it was seen.

        >>> algebra.describe(index, "0-00000.jpg", k=2).columns.tolist()
        ['id', 'attribute', 'object', 'probability', 'seen']
        """
        import pandas as pd

        found = describe(self.leaves, x, images, k, boost, pairs)
        return pd.DataFrame(found, columns=["id", "attribute", "object", "probability", "seen"])

    def edit(
        self, index: Index, image: str, *, remove: str | None = None, add: str | None = None, k: int = DEFAULT_K
    ) -> Results:
        """Find images like one of an index, but for an attribute.

        Args:
            index: the images to search.
            image: the id of the one to edit.
            remove: an attribute to take off, by its inverse operator.
            add: an attribute to put on.
            k: how many results to give.

        Returns:
            The images nearest to the edited one, each with the probability of the change. Any for which that
            is under one half come last, with a note.

        >>> bool(algebra.edit(index, "0-00000.jpg", remove="leather", k=5).probabilities.min() > 0.5)
        True
        """
        return edit(self.leaves, index, image, remove, add, k)

    def finetune(
        self,
        index: Index,
        labels: Labels,
        *,
        path: str | Path | None = None,
        backbone: BackboneLike | None = None,
        expressions: Iterable[Query] | None = None,
        epochs: int = 10,
        batch: int = 32,
        learning_rate: float = 1e-5,
    ) -> Algebra:
        """Train the backbone and the composer together on the photos, as the paper's last stage.

        Args:
            index: built from a folder of photos.
            labels: of some of them.
            path: a folder in which to save the model and the backbone.
            backbone: needed only if it is your own module.
            expressions: the queries to train on. By default those of the fit, or random ones.
            epochs: passes over the labelled photos.
            batch: photos in a step.
            learning_rate: of the optimiser.

        Returns:
            A new algebra. Its `backbone_` has a fingerprint of its own, so images must be embedded again with it.

        >>> tuned = algebra.finetune(index, labels, path="tuned", epochs=2)  # doctest: +SKIP
        >>> index = Index.build("photos", backbone=tuned.backbone_)  # doctest: +SKIP
        """
        model = self._model
        start = finetuning.backbone_to_tune(model, getattr(self, "backbone_", None) if backbone is None else backbone)
        if path is not None:
            start.require_storable()
        bound = getattr(self, "_expressions", None) if expressions is None else self._bind(expressions)
        schedule = finetuning.Schedule(epochs, batch, learning_rate, self.progress)
        with seeded(self.seed) as rng:
            network, composition, losses = finetuning.finetune(start, self.leaves, index, labels, bound, schedule, rng)
        tuned = copy.copy(self)
        tuned.backbone_ = start.tuned(network, None if path is None else Path(path))
        report = {**model.report, "finetuning_losses": losses}
        model = replace(model, trained_on=model.trained_on.plus(index, labels.align(index.ids)[1]))
        tuned._adopt(replace(model, fingerprint=tuned.backbone_.fingerprint, composer=composition, report=report))
        if path is not None:
            tuned.save(path)
        return tuned

    def save(self, path: str | Path) -> None:
        """Store the model in the folder `path`, in place of any model that is there.

        >>> algebra.save("model")
        """
        options = {name: getattr(self, name) for name in ("method", "adapter", "primitives", "seed")}
        saving.save_model(self._model, options, Path(path))

    @classmethod
    def load(cls, path: str | Path, *, device: str | torch.device | None = None, composer: Any = None) -> Algebra:
        """Open a saved model.

        Args:
            path: its folder.
            device: where torch computes.
            composer: your own module, if `neural` was trained with one, as no code is stored.

        >>> algebra.save("model")
        >>> Algebra.load("model").concepts_ == algebra.concepts_
        True
        """
        network = composer.network if isinstance(composer, Composer) else composer
        model, options = saving.load_model(Path(path), choose_device(device), network, composer_data.train_composer)
        return cls(
            **options,
            composer=model.composer and model.composer.settings,
            operators=model.gates.space.settings if model.gates else "residual",
            device=device,
        )._adopt(model)


def _several(queries: Queries) -> list[Query]:
    return [queries] if isinstance(queries, str | Expression) else list(queries)
