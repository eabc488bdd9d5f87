"""`Algebra`: learn each concept once, then compile any query."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from visualgebra.backbones.backbone import Backbone, BackboneLike
from visualgebra.backbones.devices import choose_device
from visualgebra.classifier import Classifier
from visualgebra.common.metrics import sigmoid
from visualgebra.common.progress import progress_bar
from visualgebra.common.randomness import seeded
from visualgebra.compiler import saving
from visualgebra.compiler.composer.conjunction import Conjunction
from visualgebra.compiler.composer.fitting import prepare_composer, trained_composer
from visualgebra.compiler.methods import find_method
from visualgebra.compiler.neural import NO_COMPOSER
from visualgebra.compiler.teaching import update_model, with_answers
from visualgebra.english.reading import Given, Readable, in_book, names_given, rules_of
from visualgebra.errors import QueryError, VisualgebraError, require_one_of
from visualgebra.index.index import Index, blocks
from visualgebra.labels.counterexamples import reliable_counterexamples
from visualgebra.labels.detections import Detections
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import Concept, Expression, Query
from visualgebra.language.names import name_key
from visualgebra.logic.rules import Rules, RulesLike
from visualgebra.scorers import fitting
from visualgebra.scorers.deferred import Deferred
from visualgebra.scorers.given_classifiers import fingerprint_for, given_model
from visualgebra.scorers.model import Model
from visualgebra.scorers.report import fit_report
from visualgebra.scorers.settings import Composer, Operators
from visualgebra.scorers.shipped import shipped_weights
from visualgebra.scorers.training_data import FitSettings, TrainingData, Validation, training_data, usable_vocabulary
from visualgebra.search.describing import BOOST, describe
from visualgebra.search.informed import predictions
from visualgebra.search.known import Known
from visualgebra.search.ordering import DEFAULT_K
from visualgebra.search.photos import backbone_of
from visualgebra.search.results import Results
from visualgebra.search.scanning import as_index, at_model_length
from visualgebra.search.tagging import score_rules, warn_of_readings

if TYPE_CHECKING:
    import pandas as pd

    from visualgebra.evaluation.held_out import Evaluation

_NOT_FITTED = "this Algebra is not fitted: call fit, or use Algebra.load"
_NO_ROLES = "operators are learned from labels that were read with attribute= and object="

Queries = Readable | Iterable[Readable]
Fit = Callable[["Algebra", Index, Labels], "Algebra"]


class Algebra:
    """Learns each concept once, on one backbone's embeddings, and compiles any query about them.

    Fitted, it has `concepts_`, `untrainable_` (each rare concept, with the reason) and `report_`.

    Args:
        method: how queries are compiled: "exact", "neural" or "independent".
        composer: what `neural` joins vectors with: "gated", "mlp", "paper", a `Composer`, a torch module, or None.
        operators: how attributes act on objects: "residual", "paper" or an `Operators`.
        adapter: False forbids an adapter, and True demands one. By default, held-out images decide.
        primitives: "logistic" or "svm".
        pretrained: start from the algebra that the package ships, where the backbone has one. It may also be the path
            of such weights, as `benchmarks/train_shipped.py` writes them.
        device: where torch computes. By default, a GPU where there is one.
        seed: fixes every random choice of a fit.
        progress: show a progress bar.

    >>> len(Algebra(adapter=False).fit(index, labels).compile("leather boots AND NOT red").search(index, k=5))
    5
    """

    model_: Model
    backbone_: Backbone  # after `finetune`
    _expressions: list[Expression] | None = None  # the only queries that the composer was trained on
    _is_rough = False  # as in `FitSettings`

    def __init__(
        self,
        *,
        method: str = "exact",
        composer: Any = "gated",
        operators: str | Operators = "residual",
        adapter: bool | None = None,
        primitives: str = "logistic",
        pretrained: bool | str | Path = True,
        device: str | torch.device | None = None,
        seed: int = 0,
        progress: bool = False,
    ) -> None:
        self.method = method
        self.composer = composer
        self.operators = operators
        self.adapter = adapter
        self.primitives = primitives
        self.pretrained = pretrained
        self.device = device
        self.seed = seed
        self.progress = progress

    def __repr__(self) -> str:
        state = f"{len(self.concepts_)} concepts" if hasattr(self, "model_") else "not fitted"
        return f"Algebra(method={self.method!r}, {state})"

    @property
    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            raise VisualgebraError(_NOT_FITTED)
        return self.model_

    @property
    def _model_or_blank(self) -> Model:
        """The model, or before any fit one that is enough for facts and example images."""
        return self.model_ if hasattr(self, "model_") else fitting.blank_model(self.device)

    @property
    def vocabulary(self) -> Vocabulary:
        """What a query may name: the labelled concepts, the facts, and whether any other word will do."""
        return self._model.vocabulary

    def _bind(self, queries: Queries) -> list[Expression]:
        return [self.vocabulary.bind(query) for query in _several(queries)]

    def _adopt(self, model: Model) -> Algebra:
        self.model_, model.embedding_device = model, self.device
        self.concepts_ = [term.name for term in model.learned.values()]
        self.untrainable_ = {term.name: term.problem for term in model.terms if term.problem}
        return self

    @property
    def report_(self) -> str:
        """A few lines on what the fit understood: the labels that matched, and each concept's positives."""
        return fit_report(self.model_)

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
        method = find_method(self.method)
        composer, device = None if self.composer is None else Composer.of(self.composer), choose_device(self.device)
        with seeded(self.seed), progress_bar("fitting", fitting.STAGES, self.progress) as bar:
            data = self._training_data(index, labels, validation, bar.update)
            vocabulary = Vocabulary(data.terms, open_words=index.fingerprint.reads_text)
            bound = None if expressions is None else [vocabulary.bind(query) for query in _several(expressions)]
            model = with_answers(fitting.fit_model(data, device), data)
        composer = composer if model.fingerprint.width else None  # facts alone leave nothing to compose
        return self._with_composition(model, composer, data, bound, needed=method.composes)

    def _training_data(
        self, index: Index, labels: Labels | None, validation: Validation, tick: Callable[[], object] = lambda: None
    ) -> TrainingData:
        require_one_of("primitives", self.primitives, ("logistic", "svm"))
        require_one_of("adapter", self.adapter, (None, True, False))
        if not isinstance(index, Index) or not isinstance(labels, Labels | None):
            raise VisualgebraError("fit takes an Index and Labels: see Index.build and Labels.read")
        if (operators := Operators.of(self.operators)).relu:
            raise VisualgebraError("a phrase is a linear classifier, so an Algebra takes no operators with relu=True")
        shipped = shipped_weights(index.fingerprint, self.pretrained)
        settings = FitSettings(
            operators, self.adapter, self.primitives == "svm", shipped, self.seed, tick, self._is_rough
        )
        return training_data(index, self._reliable(index, labels), validation, settings)

    def _reliable(self, index: Index, labels: Labels | None, names: Iterable[str] | None = None) -> Labels | None:
        """Return the labels without the missing keywords that their own words contradict."""
        if labels is None or not index.fingerprint.reads_text or labels.without_missing_keywords is labels:
            return labels
        words = Algebra(composer=None, pretrained=self.pretrained, device=self.device).fit(index)
        return reliable_counterexamples(
            labels, index, lambda name: words.compile(Concept(name)).decision_function(index) > 0, names
        )

    @classmethod
    def from_classifiers(cls, classifiers: Mapping[str, Any], embeddings: Any, **settings: Any) -> Algebra:
        """Make an algebra of linear classifiers that were trained elsewhere. It needs no labels.

        Args:
            classifiers: by name. Each is a fitted scikit-learn classifier or pipeline for two classes, a
                `torch.nn.Linear` with one output, or a pair of weights and a bias. Its score is taken for a logit.
            embeddings: an index or an array of unlabelled images, like those that you will score. `neural` learns on
                them how to compose.
            settings: `method`, `composer`, `device`, `seed` and `progress`, as for `Algebra`.

        Returns:
            A fitted algebra. Its `neural` classifiers have a `coef_` that applies to the embeddings as they are.

        >>> from sklearn.linear_model import LogisticRegression
        >>> mine = {name: LogisticRegression().fit(index.embeddings, truth.truth(name)) for name in ("red", "boots")}
        >>> Algebra.from_classifiers(mine, index.embeddings).compile("red AND NOT boots")
        Classifier('red AND NOT boots', method='exact')
        """
        algebra, index = cls(**settings), as_index(embeddings, fingerprint_for(embeddings))
        model = given_model(classifiers, index, choose_device(algebra.device))
        composer = None if algebra.composer is None else Composer.of(algebra.composer)
        needed = find_method(algebra.method).composes
        return algebra._with_composition(model, composer, TrainingData(index), None, needed=needed)

    @property
    def composition_module(self) -> Conjunction:
        """The learned AND, as a torch module from the vectors of two classifiers to one. It is trained if need be.

        >>> planes = [algebra.compile(name, method="neural") for name in ("red", "boots")]
        >>> red, boots = (np.append(plane.coef_, plane.intercept_) for plane in planes)
        >>> algebra.composition_module(red, boots).shape
        torch.Size([25])
        """
        if (composition := trained_composer(self._model)) is None:
            raise VisualgebraError(NO_COMPOSER)
        return Conjunction(composition)

    def operator(self, name: str) -> torch.nn.Module:
        """Return the learned operator of the attribute `name`, as a torch module that acts on an object's vector.

        >>> leather = algebra.operator("leather")
        >>> boots = leather.object("boots")
        >>> torch.allclose(leather.inverse(leather(boots)), boots, atol=1e-5)
        True
        """
        if (whole := self._model.concepts.whole) is None or whole.operators is None:
            raise QueryError(f"{name!r} has no operator: {_NO_ROLES}")
        return whole.operator(self._model, name)

    def update(self, index: Index, labels: Labels | None, concepts: str | Iterable[str]) -> Algebra:
        """Refit some concepts in milliseconds, as after a few more answers. All the others score as they did.

        Args:
            index: holds the labelled images.
            labels: all that is known of those concepts, not only what is new.
            concepts: their names, which may be new to the model. An answered phrase or query is named as in the answers
                file, such as "query: red car".

        Returns:
            A new Algebra. Once many labels have been added, a whole `fit` is usually more accurate.
        """
        names = [concepts] if isinstance(concepts, str) else list(concepts)
        labels = self._reliable(index, labels, [*names, *self._model.corrections])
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
        """
        self._model.fingerprint.require(index.fingerprint, ours="the model", theirs="the index")
        data = self._training_data(index, labels, validation)
        bound = None if expressions is None else self._bind(expressions)
        other = copy.copy(self)
        other.composer, other.seed = composer, self.seed if seed is None else seed
        model = replace(self._model, trained_on=self._model.trained_on.plus(index, data.rows))
        return other._with_composition(model, Composer.of(composer), data, bound, needed=True)

    def _with_composition(
        self,
        model: Model,
        composer: Composer | None,
        data: TrainingData,
        bound: list[Expression] | None,
        *,
        needed: bool,
    ) -> Algebra:
        if composer is not None:
            model.composer = prepare_composer(
                model, composer, data, bound, seed=self.seed, needed=needed, progress=self.progress
            )
        self._expressions = bound
        return self._adopt(model)

    def compile(
        self,
        query: Readable,
        *,
        method: str | None = None,
        form: str | None = None,
        known: Labels | None = None,
        given: Given | None = None,
        detections: Detections | None = None,
    ) -> Classifier:
        """Turn a query into a classifier, in milliseconds. Facts, example images and detections need no fit.

        Args:
            query: text or an `Expression`.
            method: "exact", "neural" or "independent"; by default, this Algebra's.
            form: "cnf" or "dnf": the method is then "neural", and it composes that normal form.
            known: labels whose facts the query may name, and the default `known` of `search` and `explain`.
            given: `Rules`, whose names the query may use. "exact" gives its probability given their assumptions. In a
                list with them, labels stand for `known`.
            detections: a detector's boxes. Its classes come from them, and all other words from the model.

        Returns:
            A `Classifier`.

        >>> algebra.compile("leather boots without zipper")
        Classifier('leather boots AND NOT zipper', method='exact')
        """
        method, query = find_method(method, form, self.method).name, in_book(query, rules_of(given))
        if known is None and isinstance(labels := names_given(given), Labels):
            known = labels
        if hasattr(self, "model_"):
            return Classifier(self.model_, query, method, known=known, detections=detections)
        try:
            return Classifier(self._model_or_blank, query, method, known=known, detections=detections)
        except QueryError as error:
            raise (VisualgebraError(_NOT_FITTED) if error.name else error) from None

    def transform(self, x: Any) -> np.ndarray:
        """Return the features of `x`, an index or raw embeddings, that a neural classifier's `coef_` applies to."""
        encoder, embeddings = self._model.encoder, at_model_length(x, self._model).embeddings
        features = np.empty((len(embeddings), encoder.width), np.float32)
        for start, block in blocks(embeddings):
            features[start : start + len(block)] = encoder.features(block).cpu().numpy()
        return features

    def decision_function(self, x: Any, queries: Queries, *, method: str | None = None) -> np.ndarray:
        """Score many queries in one pass over the images.

        Args:
            x: an index, or raw embeddings.
            queries: one, or several.
            method: in place of the algebra's own.

        Returns:
            Logits, images × queries.
        """
        return predictions([self.compile(each, method=method).informed for each in _several(queries)], self._model, x)

    def tag(
        self,
        index: Index,
        queries: RulesLike,
        *,
        method: str | None = None,
        known: Labels | None = None,
        detections: Detections | None = None,
    ) -> pd.DataFrame:
        """Score several named queries on every image, in one pass.

        Args:
            index: the images.
            queries: `Rules`, a file of `name: query` lines, or a mapping. A query may use the others' names.
            method: as for `compile`.
            known: labels, which replace predictions leaf by leaf and supply facts.
            detections: as for `compile`.

        Returns:
            A row for each image: its `id`, and each query's probability, or NaN where that hangs on a missing fact.

        >>> sorted(set(algebra.tag(index, {"smart": "leather boots AND NOT red"}, known=truth)["smart"]))
        [0.0, 1.0]
        """
        import pandas as pd

        model = self._model_or_blank
        logits = score_rules(
            Rules.of(queries),
            model,
            find_method(method, default=self.method),
            Known.of(model, known, detections),
            index,
        )
        columns = {name: sigmoid(column) for name, column in logits.items()}
        return pd.DataFrame({"id": pd.Series(index.ids, dtype=object), **columns})

    def to_onnx(
        self,
        path: str | Path,
        queries: RulesLike,
        *,
        method: str | None = None,
        inputs: str = "pixels",
        backbone: BackboneLike | None = None,
        regions: bool | None = None,
    ) -> None:
        """Write several named queries as one ONNX file, which runs the backbone once for all of them.

        Args:
            path: the file. Its output `logits` is images × queries, in the order of the `names` in its metadata.
            queries: as for `tag`.
            method: as for `compile`.
            inputs, backbone, regions: as for `Classifier.to_onnx`.
        """
        from visualgebra.export.onnx_file import write_onnx

        named = Rules.of(queries).against(self.vocabulary).checked(self.vocabulary.read)
        compiled = {name: self.compile(rule.named, method=method).informed for name, rule in named.items()}
        warn_of_readings(named)
        write_onnx(Path(path), compiled, inputs, backbone, regions, several=True)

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
        return self._evaluate(index, labels, queries, method, Algebra.fit)

    def _evaluate(self, index: Index, labels: Labels, queries: Queries, method: str | None, fit: Fit) -> Evaluation:
        """Do what `evaluate` does, with another way to `fit` a fold, such as one that has a cache."""
        from visualgebra.evaluation.held_out import assess

        chosen = find_method(method, default=self.method)
        facts = labels.only_facts(self.vocabulary.facts.without_order)
        bound = [self.compile(query, method=method, known=facts).query for query in _several(queries)]

        def refit(part: Labels) -> Model:
            again = copy.copy(self)
            again.composer = self.composer if chosen.composes else None
            if self._expressions is None:
                return fit(again, index, part.like(self.vocabulary)).model_
            return again.fit(index, part.like(self.vocabulary), expressions=self._expressions_for(part)).model_

        return assess(self._model, index, labels, bound, chosen, refit, self.seed)

    def _expressions_for(self, labels: Labels) -> list[Expression] | None:
        """Return the composer's training queries, without any that name a concept too rare in these `labels`."""
        if self._expressions is None:
            return None
        usable = usable_vocabulary(labels.like(self.vocabulary), reads_text=self.vocabulary.open_words)
        rare = {name_key(term.name) for term in usable.terms if term.problem}
        return [
            query
            for query in self._expressions
            if not any(concept.key in rare for atom in query.atoms() for concept in atom.concepts)
        ]

    def find_label_errors(
        self, index: Index, labels: Labels, *, k: int | None = DEFAULT_K, given: Rules | None = None
    ) -> pd.DataFrame:
        """Find the labels that are likeliest to be wrong, by predictions that did not see them. It needs no `fit`.

        A model that knows these concepts, and saw none of these images, judges them. Otherwise five are fitted with
        this algebra's settings, and each judges the fifth of the images that it did not see.

        Args:
            index: holds the labelled images.
            labels: those to check.
            k: how many to give. None gives all that are likelier wrong than right.
            given: a rule book. Where an image's labels break an assumption, the most doubtful of them comes first.

        Returns:
            Rows of `id`, `concept`, the `label` (1 or 0) and the `probability` that the image shows the concept. First
            come second values of a single-valued column, and then the labels furthest from their probability.

        >>> list(algebra.find_label_errors(index, labels, k=3))
        ['id', 'concept', 'label', 'probability']
        """
        import pandas as pd

        from visualgebra.search import label_errors

        suspects = label_errors.find_suspects(self, index, labels, k, rules_of(given))
        return pd.DataFrame([each.row for each in suspects], columns=label_errors.COLUMNS)

    def suggest(
        self,
        index: Index,
        queries: Queries,
        *,
        labels: Labels | None = None,
        k: int = DEFAULT_K,
        exclude: Iterable[str] = (),
    ) -> pd.DataFrame:
        """Choose the images whose labels would help most. They are no fair sample: for that, see `Classifier.audit`.

        Args:
            index: the images to choose from.
            queries: one, or several, to be helped.
            labels: what is known already, and so is not asked.
            k: how many images.
            exclude: the ids to pass over, such as those of an audit.

        Returns:
            Rows of id, concept and an empty value. Saved as CSV and filled in with 1 and 0, it is a label file.
        """
        import pandas as pd

        from visualgebra.search import suggestion

        wanted = suggestion.suggest(self._model, _several(queries), index, labels, k, self.seed, set(exclude))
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
        """
        import pandas as pd

        found = describe(self._model, x, images, k, boost, pairs)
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
        from visualgebra.search.editing import edit

        return edit(self._model, index, image, remove, add, k)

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
            expressions: the queries to train on. By default those of the fit, or 320 random ones.
            epochs: passes over those queries.
            batch: queries in a step. Each brings five photos that match it, and five that do not.
            learning_rate: of the optimiser.

        Returns:
            A new algebra. Its `backbone_` has a fingerprint of its own, so images must be embedded again with it.

        >>> tuned = algebra.finetune(index, labels, path="tuned", epochs=2)  # doctest: +SKIP
        >>> index = Index.build("photos", backbone=tuned.backbone_)  # doctest: +SKIP
        """
        from visualgebra.papers import finetuning

        model = self._model
        start = backbone_of(model, getattr(self, "backbone_", None) if backbone is None else backbone)
        if path is not None:
            start.require_storable()
        bound = self._expressions if expressions is None else self._bind(expressions)
        schedule = finetuning.Schedule(epochs, batch, learning_rate, self.progress)
        with seeded(self.seed) as rng:
            network, composition, losses = finetuning.finetune(start, model, index, labels, bound, schedule, rng)
        tuned = copy.copy(self)
        tuned.backbone_ = start.tuned(network, None if path is None else Path(path))
        report = {**model.report, "finetuning_losses": losses}
        model = replace(model, trained_on=model.trained_on.plus(index, labels.align(index.ids)[1]))
        tuned._adopt(replace(model, fingerprint=tuned.backbone_.fingerprint, composer=composition, report=report))
        if path is not None:
            tuned.save(path)
        return tuned

    def save(self, path: str | Path) -> None:
        """Store the model in the folder `path`, in place of any that is there. It holds nothing of any one photo."""
        saving.save_model(self._model, self._options(), Path(path))

    def _options(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in ("method", "adapter", "primitives", "seed")}
        options["pretrained"] = self.pretrained is not False
        if self._expressions is not None:
            options["expressions"] = list(map(str, self._expressions))
        return options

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
        return cls._of(*saving.load_model(Path(path), choose_device(device), network), device)

    @classmethod
    def _of(cls, model: Model, options: dict[str, Any], device: str | torch.device | None) -> Algebra:
        expressions = options.pop("expressions", None)
        options.setdefault("pretrained", False)  # a model of an older format had no shipped algebra
        algebra = cls(**options, composer=model.composer and model.composer.settings, device=device)._adopt(model)
        algebra._expressions = None if expressions is None else algebra._bind(expressions)
        return algebra


def store_cached(algebra: Algebra, path: Path) -> None:
    """Store a model for the cache, without training the parts that no query has needed yet."""
    saving.save_model(algebra.model_, algebra._options(), path, for_cache=True)


def open_cached(path: Path, unfitted: Algebra, index: Index | None, labels: Labels | None) -> Algebra:
    """Open a cached model. The settings, `index` and `labels` of its fit let it train the rest when that is needed."""
    data = None if index is None else Deferred(train=partial(copy.copy(unfitted)._training_data, index, labels, None))
    return Algebra._of(*saving.load_model(path, choose_device(unfitted.device), None, data), unfitted.device)


def _several(queries: Queries) -> list[Readable]:
    return list(queries) if isinstance(queries, Iterable) and not isinstance(queries, str) else [queries]
