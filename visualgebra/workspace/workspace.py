"""A folder with its labels, index, model, answers and named queries. Each is made when it is first needed."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from visualgebra.backbones.backbone import TEXT_BACKBONE, Backbone
from visualgebra.backbones.images import list_images
from visualgebra.backbones.word_vectors import WordVectors, read_antonyms
from visualgebra.errors import BackboneError, DataError, log, warn
from visualgebra.index.building import OnProgress
from visualgebra.index.embedding_files import holds_embeddings
from visualgebra.index.file_facts import listed
from visualgebra.index.index import Index
from visualgebra.index.matching import match_ids
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import Expression, Query
from visualgebra.language.reading import Reading
from visualgebra.language.rules import Rules, read_rules
from visualgebra.storage import store
from visualgebra.workspace.answer_log import AnswerLog
from visualgebra.workspace.backbone_choice import choose_backbone, stored_fingerprint
from visualgebra.workspace.named_queries import NamedQueries
from visualgebra.workspace.needs import Needs, needs_of
from visualgebra.workspace.options import Options, Task
from visualgebra.workspace.places import Places
from visualgebra.workspace.refitting import Loaded, Taught, fit_or_refit

if TYPE_CHECKING:
    from visualgebra.algebra import Algebra
    from visualgebra.classifier import Classifier

_SHOWN_SKIPS = 10


class Workspace:
    """What the commands and the app both work on. With `places`, it also keeps answers and named queries there."""

    def __init__(
        self, options: Options, labels: Labels | None = None, task: Task | None = None, places: Places | None = None
    ) -> None:
        self.options, self.labels, self.task, self.places = options, labels, task or Task(), places
        self.learns = labels is not None and bool(labels.entries)  # facts alone are never learned
        self.answers = AnswerLog(places.answers, places.lock(places.answers)) if places else None
        self.named = NamedQueries(places.queries, places.lock(places.queries)) if places else None
        self._index: Index | None = None
        self._taught: Taught | None = None
        self._turn = threading.RLock()

    @cached_property
    def needs(self) -> Needs:
        """What the task's queries need."""
        vocabulary = self.labels.vocabulary if self.labels else Vocabulary([])
        if self.options.model is not None and self.task.only_those:
            vocabulary = self.algebra.vocabulary.with_facts(vocabulary.facts.given.values())
        return needs_of(self.task, vocabulary)

    @property
    def only_has_words(self) -> bool:
        """Whether queries will be asked that nothing but their words can answer."""
        is_asked = self.task.purpose != "index" and not self.learns and self.options.model is None
        return is_asked and self.needs.most == "model"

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
        elif self.task.purpose == "teach":
            prefers_text = "the default"
        elif self.needs.most == "embeddings" and not self.learns:
            prefers_text = "there are no labels"
        backbone, reason = choose_backbone(self.options, needs_text=needs_text, prefers_text=prefers_text)
        found = backbone.fingerprint
        if self.options.model is not None:
            wanted = stored_fingerprint(self.options.model, "model")
            wanted.require(found, ours="the model", theirs="the index would come")
        if self.only_has_words and not found.reads_text and self.task.purpose != "teach":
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
        from visualgebra.modules.settings import Operators

        options = self.options
        antonyms = read_antonyms(options.antonyms) if options.antonyms else ()
        make = Operators.paper if options.operators == "paper" else Operators
        return Algebra(
            method=self._method or "exact",
            composer=options.composer,
            operators=make(word_vectors=options.word_vectors, antonyms=antonyms),
            adapter=options.adapter,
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
        if self.task.purpose == "teach" and not self.learns and not index.fingerprint.reads_text:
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
    def known(self) -> Labels | None:
        """The labels that replace predictions and supply facts, before any answer."""
        if self.labels is None:
            return None
        if self.options.model is not None and (match_ids(self.labels.ids, self.index.ids) < 0).all():
            warn(f"--labels is ignored: none of its ids, such as {self.labels.ids[0]!r}, is an image here")
            return None
        if not self.options.predicted:
            return self.labels
        return self.labels.only_facts(self.algebra.vocabulary.facts.without_order if self.options.model else ())

    @cached_property
    def loaded(self) -> Loaded:
        """The whole index, with its model and labels."""
        return Loaded(self.index, self.algebra, self.known, self.options.model is not None)

    @contextmanager
    def taught(self, loaded: Loaded | None = None) -> Iterator[Taught]:
        """Yield the model with every answer, to one thread at a time. Answers given in a burst share one refit.

        `loaded` is a part of the index, to use while the rest is still being embedded.
        """
        with self._turn:
            loaded, last = loaded or self.loaded, self._taught
            if last is None or last.loaded is not loaded:
                last = Taught(loaded, {}, loaded.algebra, loaded.labels)
            if self.answers is not None and (answers := self.answers.latest()) is not last.answers:
                last = last.with_answers(answers, str(self.answers.path))
            self._taught = last
            yield last

    def expand(self, query: Query, taught: Taught) -> Query:
        """Return a query with the named queries in it written out."""
        if self.named is None or not isinstance(query, str):
            return query
        return self.named.expand(query, taught.algebra.vocabulary)

    def compile(self, query: Query, taught: Taught | None = None) -> Classifier:
        """Return the classifier of a query, with the labels and the answers."""
        if taught is not None:
            return taught.algebra.compile(self.expand(query, taught), known=taught.labels)
        if self.answers is None:  # so that a saved model need not open the index
            return self.algebra.compile(query, known=self.known)
        with self.taught() as taught:
            return self.compile(query, taught)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        """What a query may name, known without fitting."""
        from visualgebra.training.training_set import usable_vocabulary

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
        from visualgebra.leaves.example import require_examples
        from visualgebra.leaves.fact.lookup import require_facts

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
        return self.compile("TRUE").informed.known.read(query, () if self._index is None else self._index.ids)

    def check_rules(self, rules: Rules) -> None:
        """Do what `check` does, for every rule of a file."""
        read_rules(rules, self.check, self._vocabulary)

    def labelled_ids(self) -> list[str]:
        """Return the index's images that have labels, or that the saved model was fitted on."""
        if self.labels is not None:
            matched = self.labels.align(self.index.ids)[0]
            return [matched.ids[row] for row in matched.answered().tolist()]
        learned = self.algebra.model_.trained_on
        rows = np.flatnonzero(learned.among(self.index, np.arange(len(self.index))))
        if not learned.can_tell(self.index):
            warn(
                f"this older model knows its {len(learned):,} images by their exact embeddings, and finds "
                f"{len(rows):,} of them here. If others are here too, give --labels to pass over them"
            )
        return [self.index.ids[row] for row in rows.tolist()]
