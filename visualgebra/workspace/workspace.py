"""A folder with its labels, index, model, answers and named queries. Each is made when it is first needed."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from visualgebra.backbones.backbone import DEFAULT, Backbone
from visualgebra.backbones.images import list_images
from visualgebra.backbones.word_vectors import WordVectors
from visualgebra.english.reading import Readable, Reading, in_book, parsed
from visualgebra.errors import BackboneError, DataError, QueryError, log, warn
from visualgebra.index.building import OnProgress
from visualgebra.index.embedding_files import holds_embeddings
from visualgebra.index.index import Index
from visualgebra.index.listing import listed
from visualgebra.index.matching import match_ids
from visualgebra.labels.detections import Detections
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import Atom, Expression, Need, Query, replace_atoms
from visualgebra.logic.assumptions import widening
from visualgebra.logic.rules import Rules
from visualgebra.logic.theory import Theory
from visualgebra.scorers.fact.lookup import FactLookup, require_facts
from visualgebra.storage import store
from visualgebra.workspace.backbone_choice import choose_backbone
from visualgebra.workspace.options import Options, Workload
from visualgebra.workspace.snapshot import Snapshot

if TYPE_CHECKING:
    from visualgebra.algebra import Algebra
    from visualgebra.classifier import Classifier
    from visualgebra.labels.readers.answers import Answer
    from visualgebra.search.known import Known
    from visualgebra.workspace.answer_book import AnswerBook
    from visualgebra.workspace.current_model import CurrentModel
    from visualgebra.workspace.named_queries import NamedQueries
    from visualgebra.workspace.places import Places

_SHOWN_SKIPS = 10


class Workspace:
    """What the commands and the app both work on. Its one model, `algebra`, includes the answers, as its `labels` do.

    `file_labels` are those of the label files, and `answers` the rows of any answers files among them. With `places`,
    the workspace also keeps answers and named queries there.
    """

    def __init__(
        self,
        options: Options,
        file_labels: Labels | None = None,
        workload: Workload | None = None,
        places: Places | None = None,
        answers: Sequence[Answer] = (),
    ) -> None:
        self.options, self.file_labels, self.places = options, file_labels, places
        self.workload = workload or Workload()
        self.learns = file_labels is not None and bool(file_labels.entries)  # facts alone are never learned
        self._given_answers = answers
        self._readings: dict[Query, Reading] = {}
        self._index: Index | None = None
        self._current: CurrentModel | None = None
        self._turn = threading.RLock()

    @cached_property
    def answers(self) -> AnswerBook:
        """The answers that were given as label files, and those that are kept in the `places`."""
        from visualgebra.workspace.answer_book import AnswerBook

        return AnswerBook(self._given_answers, self.places)

    @cached_property
    def named(self) -> NamedQueries | None:
        """The saved queries, if there is a file for them."""
        if (path := self.places.queries if self.places else self.options.saved_queries) is None:
            return None
        from visualgebra.workspace.named_queries import NamedQueries

        return NamedQueries(path, self.places.lock(path) if self.places else None)

    @cached_property
    def detections(self) -> Detections | None:
        """A detector's boxes, if the options name a file of them."""
        if self.options.detections is None:
            return None
        folder = self.options.folder if self.source == "photos" else self.options.images
        detections = Detections.read(self.options.detections, images=folder)
        for note in detections.notes:
            log.warning("note: %s", note)
        return detections

    def _with_classes(self, vocabulary: Vocabulary) -> Vocabulary:
        return vocabulary if self.detections is None else self.detections.added_to(vocabulary)[0]

    @cached_property
    def has_answers(self) -> bool:
        """Whether answers count, now or later. They do not where the workload is of facts that none speaks of."""
        if self.places is not None or not self._given_answers:
            return self.places is not None
        if not self.workload.only_those or self.options.model or self.options.detections:
            return True
        from visualgebra.labels.statements import bound_statement, labels_of_answers

        # Only their names matter here, and the rows of an answer that was changed disagree.
        alike = (each._replace(value=True) for each in self._given_answers if each.value is not None)
        answered, given = labels_of_answers(alike, "the answers") or Labels([], []), self._any_words
        names = Vocabulary(
            [*given.terms, *answered.vocabulary.terms], open_words=True, facts=given.facts.given.values()
        )
        said = (bound_statement(each.column, names) for each in answered.statements)
        return self._needs_with(names) != "facts" or any(
            atom.needs == "facts" for query in said if query is not None for atom in query.atoms()
        )

    @cached_property
    def needs(self) -> Need:
        """The most that any query of the workload needs: "facts" (or detections), "embeddings" or "model"."""
        if self.has_answers or not self.workload.only_those:
            return "model"
        return self._needs_with(self._any_words if self.options.model is None else self._vocabulary)

    def _needs_with(self, vocabulary: Vocabulary) -> Need:
        workload = self.workload
        try:
            readings = [self._read(query, vocabulary) for query in workload.queries]
            if workload.rules is not None:
                rules = workload.rules.against(vocabulary).checked(partial(self._read, vocabulary=vocabulary))
                readings += [rule.checked for rule in rules.values()]
        except QueryError:  # which `check` reports
            return "model"
        needs = {need for reading in readings for need in reading.needs}
        if self.detections is not None:
            words = self.detections.added_to(vocabulary)[1]
            atoms = (atom for reading in readings for atom in _atoms_behind(reading, vocabulary, workload.rules))
            needs = {atom.needs if words.unanswered(atom) else "facts" for atom in atoms}
        return "model" if "model" in needs or not needs else "embeddings" if "embeddings" in needs else "facts"

    @cached_property
    def source(self) -> str:
        """What the folder holds: "photos", "embeddings" or "index"."""
        source = self.options.folder
        if source.is_file() or source.suffix.lower() in (".npy", ".parquet"):
            return "embeddings"
        stored = store.holds(source, "index")
        if source.is_dir() and (stored or holds_embeddings(source)) and not list_images(source).files:
            return "index" if stored else "embeddings"
        return "photos"

    @cached_property
    def backbone(self) -> Backbone:
        """The backbone that embeds a folder of photos."""
        backbone, reason = choose_backbone(self.options)
        name, is_asked = backbone.fingerprint.name, self.workload.queries or self.workload.rules is not None
        has_only_words = not (self.learns or self.has_answers or self.options.model)
        if is_asked and has_only_words and self.needs == "model" and not backbone.fingerprint.reads_text:
            raise BackboneError(f"{name}{reason} reads no text: give --labels or --model, or use --backbone {DEFAULT}")
        log.info("backbone: %s%s", name, reason)
        return backbone

    @cached_property
    def device(self) -> str:
        """The device that embeds, fits and scores. It is named the first time that it is needed."""
        from visualgebra.backbones.devices import choose_device, describe_device, embedding_device

        embedding = embedding_device(self.options.device)
        scoring = "" if choose_device(embedding) == embedding else " to embed, and cpu to fit and score"
        log.info("device: %s%s", describe_device(embedding), scoring)
        return str(embedding)

    @property
    def index(self) -> Index:
        """The images' embeddings, brought up to date."""
        return self.open_index()

    def open_index(self, on_progress: OnProgress | None = None) -> Index:
        """Return the index. If photos must be embedded, `on_progress` is called as for `Index.build`."""
        if self._index is None:
            self._index = index = self._made_index(on_progress)
            index.backbone = index.backbone or self.options.backbone
            for name, reason in list(index.skipped.items())[:_SHOWN_SKIPS]:
                log.warning("skipped %s: %s", name, reason)
            if (more := len(index.skipped) - _SHOWN_SKIPS) > 0:
                log.warning("skipped %s more, all listed in %s/index.json", f"{more:,}", index.path)
        return self._index

    def reopen(self) -> None:
        """Forget the index and what was made of it, so that the folder is looked through again."""
        self._index = None
        for name in ("_base", "_labels_here", "snapshot"):
            vars(self).pop(name, None)

    def _made_index(self, on_progress: OnProgress | None) -> Index:
        options = self.options
        if options.ignore and self.source != "photos":
            raise DataError(f"--ignore passes over files of a folder of photos: for {options.folder}, use --exclude")
        if self.source == "index":
            index = Index.open(options.folder)
            index.folder = options.images or index.folder
            return index
        if self.source == "embeddings":
            how: dict[str, Any] = {"id_column": options.id_column, "column": options.vector_column, "ids": options.ids}
            return Index.read(options.folder, backbone=options.backbone, folder=options.images, to=options.index, **how)
        if self.needs == "facts":
            given = "facts alone" if self.detections is None else "detections and facts"
            log.info("%s need no backbone or model, so no image is embedded", given)
            return listed(options.folder, options.ignore or ())

        def embedding(done: int, total: int, part: Callable[[], Index | None]) -> None:
            if not options.ray:  # where each worker chooses its own
                _ = self.device
            if on_progress is not None:
                on_progress(done, total, part)

        how = {name: getattr(options, name) for name in ("device", "ray", "regions", "ignore", "progress")}
        return Index.build(options.folder, backbone=self.backbone, path=options.index, on_progress=embedding, **how)

    @cached_property
    def _base(self) -> Algebra:
        """The saved model, or else one fitted on the label files. The answers are applied to it."""
        from visualgebra.workspace.model_cache import cached_fit, starting_algebra

        algebra = starting_algebra(self.options, self.device)
        if self.options.model is not None or self.needs != "model":
            return algebra
        if self.has_answers and not self.learns and not self.index.fingerprint.reads_text:
            return algebra.fit(self.index, self.file_labels or Labels([], []))  # it has no concept until one is taught
        algebra, is_cached = cached_fit(algebra, self.index, self.file_labels)
        if self.learns:
            log.info("%s", "model: from the cache" if is_cached and self.workload.queries else algebra.report_)
        return algebra

    @cached_property
    def _labels_here(self) -> Labels | None:
        """The label files' labels, unless they are those that a saved model learned from other images."""
        labels = self.file_labels
        if labels and self.options.model is not None and (match_ids(labels.ids, self.index.ids) < 0).all():
            warn(f"--labels is ignored: none of its ids, such as {labels.ids[0]!r}, is an image here")
            return None
        return labels

    @cached_property
    def snapshot(self) -> Snapshot:
        """The whole index, with the model and the labels that the answers are applied to."""
        return Snapshot(self.index, self._base, self._labels_here, is_saved=self.options.model is not None)

    def snapshot_of_part(self, part: Index, labels: Labels | None) -> Snapshot:
        """Return a snapshot of the images that are embedded so far. A model that is fitted for it is not cached."""
        from visualgebra.workspace.model_cache import starting_algebra

        if self.options.model is not None:
            return Snapshot(part, self._base, labels, is_saved=True, is_whole=False)
        nothing = None if part.fingerprint.reads_text else Labels([], [])
        base = starting_algebra(self.options, self.device).fit(part, labels or nothing)
        return Snapshot(part, base, labels, is_whole=False)

    @contextmanager
    def current_model(self, snapshot: Snapshot) -> Iterator[CurrentModel]:
        """Yield a snapshot's model with every answer, to one thread at a time. A burst of answers shares one refit."""
        from visualgebra.workspace.current_model import CurrentModel

        with self._turn:
            last = self._current
            if last is None or last.snapshot is not snapshot:
                last = CurrentModel.before_answers(snapshot)
            self._current = last.with_answers(self.answers.current(snapshot))
            yield self._current

    @cached_property
    def _answered(self) -> CurrentModel:
        """The current model of a command, whose answers do not change while it runs."""
        with self.current_model(self.snapshot) as model:
            for note in model.notes:
                log.warning("note: %s", note)
            return model

    @property
    def algebra(self) -> Algebra:
        """The model, with all that the answers teach. With no answers, a saved one does not need the index."""
        return self._answered.algebra if self.has_answers else self._base

    @property
    def labels(self) -> Labels | None:
        """The labels, with the answers."""
        return self._answered.labels if self.has_answers else self.file_labels

    @cached_property
    def known(self) -> Labels | None:
        """The labels and answers that replace a command's predictions and supply its facts."""
        labels = self.labels if self.has_answers else self._labels_here
        if labels is None or not self.options.predicted:
            return labels
        return labels.only_facts(self.algebra.vocabulary.facts.without_order if self.options.model else ())

    def in_book(self, query: Readable) -> Readable:
        """Return a text so that it is read with the saved queries, and stands under their assumptions."""
        rules = self.named.rules() if self.named and isinstance(query, str) else None
        return in_book(query, rules) if rules is not None and rules.lines else query

    def _parsed(self, query: Readable) -> Readable:
        """Return a text's last reading, which saves parsing it again, or else the query in its book."""
        return (isinstance(query, str) and self._readings.get(query)) or self.in_book(query)

    def _read(self, query: Query, vocabulary: Vocabulary) -> Reading:
        reading = self._readings[query] = vocabulary.read(self._parsed(query))
        return reading

    def compile(self, query: Readable, model: CurrentModel | None = None) -> Classifier:
        """Return the classifier of a query, with the labels and the answers. The app passes the `model` it holds."""
        algebra, known = (model.algebra, model.labels) if model else (self.algebra, self.known)
        return algebra.compile(self._parsed(query), known=known, detections=self.detections)

    @cached_property
    def knowledge(self) -> Known:
        """What reads a query as `compile` does: the model's names, and the facts of the labels."""
        from visualgebra.scorers.fitting import blank_model
        from visualgebra.search.known import Known

        return Known.of(getattr(self.algebra, "model_", None) or blank_model(self.device), self.known, self.detections)

    @cached_property
    def facts_alone(self) -> FactLookup | None:
        """The facts, if they answer the whole workload with no model and no detections."""
        is_enough = self.needs == "facts" and self.options.model is None and self.detections is None
        return FactLookup.of(None, self.known) if is_enough else None

    @cached_property
    def _any_words(self) -> Vocabulary:
        """The concepts and facts of the label files, and any other word."""
        given = self.file_labels.vocabulary if self.file_labels else Vocabulary([])
        return self._with_classes(
            Vocabulary(
                given.terms, open_words=True, regions=self.detections is not None, facts=given.facts.given.values()
            )
        )

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        """What a query may name, known without fitting."""
        labels = self.file_labels
        if self.options.model is not None:
            from visualgebra.search.known import Known

            return Known.of(self._base.model_, labels, self.detections).vocabulary
        if labels is None or not self.learns or self.needs != "model":
            return self._any_words
        from visualgebra.scorers.training_data import usable_vocabulary

        fingerprint = (self.backbone if self.source == "photos" else self.index).fingerprint
        vocabulary = usable_vocabulary(labels, reads_text=fingerprint.reads_text)
        vocabulary.regions = fingerprint.reads_text  # the model may have them, and then takes `count(red car) > 1`
        if self.options.word_vectors:
            vocabulary.open_object = WordVectors(self.options.word_vectors).knows
        return self._with_classes(vocabulary)

    def check(self, query: Query) -> Expression:
        """Return a query bound. Raise now, before any image is embedded, if it could not run."""
        if self.has_answers:  # which names are concepts depends on the photos that the answers are about
            return parsed(self.in_book(query), self._vocabulary)
        if self.options.model is None:
            bound = self._read(query, self._vocabulary).query
        else:
            classifier = self._base.compile(self._parsed(query), known=self.file_labels, detections=self.detections)
            bound, self._readings[query] = classifier.query, classifier.informed.reading
        require_facts(bound, self._vocabulary, self.file_labels)
        if self.source == "photos" and self.needs != "facts":
            from visualgebra.scorers.example.scorer import require_examples

            require_examples(bound, self.options.folder)
        return bound

    def read(self, query: Query) -> Reading:
        """Return how a query that passed `check` is read. Once the index is open, the names of its files count too."""
        reader = self.facts_alone.vocabulary if self.facts_alone else self.knowledge
        return reader.read(self._parsed(query), self._index)

    def check_rules(self, rules: Rules) -> None:
        """Do what `check` does, for every rule of a file."""
        rules.against(self._vocabulary).checked(self.check)

    def labelled_ids(self) -> list[str]:
        """Return the index's images that have labels, or that the saved model was fitted on."""
        if (labels := self.labels) is not None:
            matched = labels.align(self.index.ids)[0]
            return [matched.ids[row] for row in matched.answered().tolist()]
        learned = self.algebra.model_.trained_on
        rows = np.flatnonzero(learned.among(self.index, np.arange(len(self.index))))
        if not learned.can_tell(self.index):
            warn(
                f"this older model knows its {len(learned):,} images by their exact embeddings, and finds "
                f"{len(rows):,} of them here. If others are here too, give --labels to pass over them"
            )
        return [self.index.ids[row] for row in rows.tolist()]


def _atoms_behind(reading: Reading, vocabulary: Vocabulary, rules: Rules | None) -> Sequence[Atom]:
    """Return the atoms of a query and of the assumptions that are joined to it, and the same of their kinds."""
    if (rules := reading.rules if rules is None else rules) is None:
        return reading.query.atoms()
    assumptions = rules.against(vocabulary).assumptions
    assumed = Theory({}, regions=True).under(assumptions, [reading.query]).assumed
    return replace_atoms(reading.query & assumed, widening(assumptions.kinds_among([reading.query]))).atoms()
