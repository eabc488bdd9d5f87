"""A folder with its labels, index, model, answers and named queries. Each is made when it is first needed."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from visualgebra.backbones.backbone import TEXT_BACKBONE, Backbone
from visualgebra.backbones.images import list_images
from visualgebra.backbones.word_vectors import WordVectors, read_antonyms
from visualgebra.english.reading import Reading
from visualgebra.errors import BackboneError, DataError, log, warn
from visualgebra.index.building import OnProgress
from visualgebra.index.embedding_files import holds_embeddings
from visualgebra.index.file_facts import listed
from visualgebra.index.index import Index
from visualgebra.index.matching import match_ids
from visualgebra.labels.labels import Labels
from visualgebra.labels.readers.answers import Answer
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import Expression, Query, as_expression
from visualgebra.logic.rules import Rules, read_rules
from visualgebra.storage import store
from visualgebra.workspace.answer_book import AnswerBook
from visualgebra.workspace.answer_log import AnswerLog
from visualgebra.workspace.audits import AuditShelf
from visualgebra.workspace.backbone_choice import choose_backbone, stored_fingerprint
from visualgebra.workspace.loaded import Loaded
from visualgebra.workspace.named_queries import NamedQueries
from visualgebra.workspace.needs import Needs, needs_of
from visualgebra.workspace.options import Options, Task
from visualgebra.workspace.places import Places
from visualgebra.workspace.refitting import Taught, fit_or_refit

if TYPE_CHECKING:
    from visualgebra.algebra import Algebra
    from visualgebra.classifier import Classifier

_SHOWN_SKIPS = 10


class Workspace:
    """What the commands and the app both work on.

    `answers` are the rows of any answers files that were given as labels. With `places`, the workspace also keeps
    answers and named queries there.
    """

    def __init__(
        self,
        options: Options,
        labels: Labels | None = None,
        task: Task | None = None,
        places: Places | None = None,
        answers: Sequence[Answer] = (),
    ) -> None:
        self.options, self.labels, self.task, self.places = options, labels, task or Task(), places
        self.learns = labels is not None and bool(labels.entries)  # facts alone are never learned
        self.is_taught = self.task.purpose == "teach" or bool(answers)  # so any name may turn out to be a concept
        self.answers = AnswerBook(answers, AnswerLog(places.answers, places.lock(places.answers)) if places else None)
        self.named = None
        if places is not None:
            self.named = NamedQueries(places.queries, places.lock(places.queries))
        elif options.saved_queries is not None:
            self.named = NamedQueries(options.saved_queries)
        self._index: Index | None = None
        self._taught: Taught | None = None
        self._turn = threading.RLock()

    @cached_property
    def needs(self) -> Needs:
        """What the task's queries need."""
        if self.is_taught:
            return Needs()
        vocabulary = self.labels.vocabulary if self.labels else Vocabulary([])
        if self.options.model is not None and self.task.only_those:
            vocabulary = self.algebra.vocabulary.with_facts(vocabulary.facts.given.values())
        queries = [self.expand(query, vocabulary) for query in self.task.queries]
        return needs_of(replace(self.task, queries=queries), vocabulary)

    @property
    def only_has_words(self) -> bool:
        """Whether queries will be asked that nothing but their words can answer."""
        is_asked = self.task.purpose != "index" and not self.learns and self.options.model is None
        return is_asked and not self.is_taught and self.needs.most == "model"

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
        needs_text = prefers_text = None
        has_boxes = bool(self.labels and self.labels.boxes)
        if self.only_has_words:
            needs_text = "there are no labels"
        elif self.needs.new_word and not self.options.word_vectors:
            needs_text = f"no label names {self.needs.new_word!r}"
        if has_boxes:
            prefers_text = "the labels have boxes"
        elif self.is_taught:
            prefers_text = "the default"
        elif self.needs.most == "embeddings" and not self.learns:
            prefers_text = "there are no labels"
        backbone, reason = choose_backbone(self.options, needs_text=needs_text, prefers_text=prefers_text)
        found = backbone.fingerprint
        if self.options.model is not None:
            wanted = stored_fingerprint(self.options.model, "model")
            wanted.require(found, ours="the model", theirs="the index would come")
        if self.only_has_words and not found.reads_text:
            raise BackboneError(
                f"{found.name}{reason} reads no text: give --labels or --model, or use --backbone {TEXT_BACKBONE}"
            )
        log.info("backbone: %s%s", found.name, reason)
        if has_boxes and not backbone.has_regions and not self.options.backbone and self.options.model is None:
            log.info(
                "note: %s has no regions, so boxes teach it far less than --backbone %s", found.name, TEXT_BACKBONE
            )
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
        for name in ("algebra", "_labels_here", "loaded"):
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
        if self.needs.most == "facts":
            log.info("facts alone need no backbone or model, so no image is embedded")
            return listed(options.folder, options.ignore or ())

        def embedding(done: int, total: int, partial: Callable[[], Index | None]) -> None:
            if not options.ray:  # where each worker chooses its own
                _ = self.device
            if on_progress is not None:
                on_progress(done, total, partial)

        how = {name: getattr(options, name) for name in ("device", "ray", "regions", "ignore", "progress")}
        return Index.build(options.folder, backbone=self.backbone, path=options.index, on_progress=embedding, **how)

    @property
    def _method(self) -> str | None:
        from visualgebra.compiler.methods import find_method

        options = self.options
        return find_method(options.method, options.form).name if options.method or options.form else None

    def unfitted(self) -> Algebra:
        """Return a new `Algebra` with the options' settings."""
        from visualgebra.algebra import Algebra
        from visualgebra.scorers.settings import Operators

        options = self.options
        antonyms = read_antonyms(options.antonyms) if options.antonyms else ()
        return Algebra(
            method=self._method or "exact",
            composer=options.composer,
            operators=replace(Operators.of(options.operators), word_vectors=options.word_vectors, antonyms=antonyms),
            adapter=options.adapter,
            pretrained=options.pretrained,
            device=self.device,
            seed=options.seed,
            progress=options.progress,
        )

    @cached_property
    def algebra(self) -> Algebra:
        """The saved model, or else one fitted on the labels, before any answer."""
        from visualgebra.workspace.model_cache import cached_fit, load_saved

        if self.options.model is not None:
            return load_saved(self.options.model, self._method, self.device)
        if self.needs.most != "model":
            return self.unfitted()
        index, is_whole = self.index, self.task.purpose == "fit"
        if self.is_taught and not self.learns and not index.fingerprint.reads_text:
            return self.draft(index, self.labels)
        algebra, is_cached = (cached_fit if is_whole else fit_or_refit)(self.unfitted(), index, self.labels)
        if self.learns:
            log.info("%s", "model: from the cache" if is_cached and not is_whole else algebra.report_)
        return algebra

    def draft(self, index: Index, labels: Labels | None) -> Algebra:
        """Return a model that is not cached. With no labels and no words it knows no concept until one is taught."""
        nothing = None if index.fingerprint.reads_text else Labels([], [])
        return self.unfitted().fit(index, labels or nothing)

    @cached_property
    def _labels_here(self) -> Labels | None:
        """The labels, unless they are those that a saved model learned from other images."""
        if self.labels and self.options.model is not None and (match_ids(self.labels.ids, self.index.ids) < 0).all():
            warn(f"--labels is ignored: none of its ids, such as {self.labels.ids[0]!r}, is an image here")
            return None
        return self.labels

    @cached_property
    def loaded(self) -> Loaded:
        """The whole index, with its model and labels."""
        return Loaded(self.index, self.algebra, self._labels_here, self.options.model is not None)

    def record_contents(self, loaded: Loaded) -> None:
        """Record what the answered and audited photos hold, and which photos the places are for.

        That lets them be found again after a move. Files that cannot be written are used as they are.
        """
        assert self.places is not None
        try:
            self.places.claim(self.options.folder, loaded.index)
            self.answers.record_contents(loaded)
            AuditShelf(self.places).record_contents(loaded)
        except OSError as error:
            log.warning("note: answers and audits may not follow a photo that is moved: %s", error)

    @contextmanager
    def taught(self, loaded: Loaded | None = None) -> Iterator[Taught]:
        """Yield the model with every answer, to one thread at a time. Answers given in a burst share one refit.

        The app passes what it has `loaded`, which may be a part of the index while the rest is being embedded.
        """
        with self._turn:
            loaded, last = loaded or self.loaded, self._taught
            if last is None or last.loaded is not loaded:
                last = Taught.before_answers(loaded)
            self._taught = last.with_answers(self.answers.standing(loaded))
            yield self._taught

    @cached_property
    def _taught_once(self) -> Taught:
        """What `taught` gives, for a command, whose answers do not change while it runs."""
        with self.taught() as taught:
            for note in (*taught.standing.notes, *taught.notes):
                log.warning("note: %s", note)
            return taught

    @property
    def final_algebra(self) -> Algebra:
        """The model that a command uses. With no answers, a saved one does not need the index."""
        return self._taught_once.algebra if self.is_taught else self.algebra

    @property
    def all_labels(self) -> Labels | None:
        """The labels with the answers."""
        return self._taught_once.labels if self.is_taught else self.labels

    @cached_property
    def known(self) -> Labels | None:
        """The labels and answers that replace a command's predictions and supply its facts."""
        labels = self.all_labels if self.is_taught else self._labels_here
        if labels is None or not self.options.predicted:
            return labels
        return labels.only_facts(self.algebra.vocabulary.facts.without_order if self.options.model else ())

    def expand(self, query: Query, vocabulary: Vocabulary) -> Query:
        """Return a query with the named queries in it written out."""
        return self.named.expand(query, vocabulary) if self.named and isinstance(query, str) else query

    def compile(self, query: Query, taught: Taught | None = None) -> Classifier:
        """Return the classifier of a query, with the labels and the answers. The app passes the `taught` it holds."""
        algebra, known = (taught.algebra, taught.labels) if taught else (self.final_algebra, self.known)
        vocabulary = algebra.vocabulary if hasattr(algebra, "model_") else self._vocabulary
        return algebra.compile(self.expand(query, vocabulary), known=known)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        """What a query may name, known without fitting."""
        from visualgebra.scorers.training_data import usable_vocabulary

        facts = self.labels.vocabulary.facts.given.values() if self.labels else ()
        if self.options.model is not None:
            from visualgebra.search.known import Known

            return Known.of(self.algebra.model_, self.labels).vocabulary
        if self.labels is None or not self.learns:
            return Vocabulary([], open_words=True, facts=facts)
        if self.needs.most != "model":
            return self.labels.vocabulary
        fingerprint = (self.backbone if self.source == "photos" else self.index).fingerprint
        vocabulary = usable_vocabulary(self.labels, reads_text=fingerprint.reads_text)
        vocabulary.regions = fingerprint.reads_text  # the model may have them, and then takes `count(red car) > 1`
        if self.options.word_vectors:
            vocabulary.open_object = WordVectors(self.options.word_vectors).knows
        return vocabulary

    def check(self, query: Query) -> Expression:
        """Return a query bound. Raise now, before any image is embedded, if it could not run."""
        from visualgebra.scorers.example.scorer import require_examples
        from visualgebra.scorers.fact.lookup import require_facts

        query = self.expand(query, self._vocabulary)
        if self.is_taught:  # which names are concepts depends on the photos that the answers are about
            return as_expression(query)
        if self.options.model is None:
            bound = self._vocabulary.bind(query)
        else:
            bound = self.algebra.compile(query, known=self.labels).query
        require_facts(bound, self._vocabulary, self.labels)
        if self.source == "photos":
            require_examples(bound, self.options.folder)
        return bound

    def read(self, query: Query) -> Reading:
        """Return how a query that passed `check` is read. Once the index is open, the names of its files count too."""
        known = self.compile("TRUE").informed.known
        return known.read(self.expand(query, known.vocabulary), () if self._index is None else self._index.ids)

    def check_rules(self, rules: Rules) -> None:
        """Do what `check` does, for every rule of a file."""
        read_rules(rules, self.check, self._vocabulary)

    def labelled_ids(self) -> list[str]:
        """Return the index's images that have labels, or that the saved model was fitted on."""
        if (labels := self.all_labels) is not None:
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
