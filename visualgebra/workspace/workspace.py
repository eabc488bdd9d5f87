"""A folder with its labels, index and model, each made when first needed: what the commands and the app share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from visualgebra.backbones.backbone import DEFAULT, TEXT_BACKBONE, Backbone, Fingerprint, find, resolve
from visualgebra.backbones.images import list_images
from visualgebra.backbones.word_vectors import WordVectors, read_antonyms
from visualgebra.errors import BackboneError, DataError, QueryError, log, warn
from visualgebra.index.building import OnProgress, recent_backbones
from visualgebra.index.embedding_files import holds_embeddings
from visualgebra.index.file_facts import listed
from visualgebra.index.index import Index
from visualgebra.index.matching import match_ids
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import Query, as_expression
from visualgebra.language.facts import Comparison, Like
from visualgebra.language.rules import Rules, read_rules
from visualgebra.storage import store

if TYPE_CHECKING:
    from visualgebra.algebra import Algebra
    from visualgebra.classifier import Classifier


@dataclass(frozen=True)
class Options:
    """Where the images are, and how to embed and fit. Each has the meaning of the command-line option of its name."""

    folder: Path
    index: Path | None = None
    backbone: str | None = None
    regions: bool | None = None
    ignore: Sequence[str] | None = None
    device: str | None = None
    ray: bool | str = False
    ids: Path | None = None
    id_column: str | None = None
    vector_column: str | None = None
    images: Path | None = None
    model: Path | None = None
    method: str | None = None
    form: str | None = None
    composer: str = "gated"
    operators: str = "residual"
    adapter: bool | None = None
    word_vectors: str | None = None
    antonyms: Path | None = None
    seed: int = 0
    predicted: bool = False
    progress: bool = False
    whole_fit: bool = False  # as `fit` asks: never update an earlier model


def _fingerprint(path: Path, kind: str) -> Fingerprint:
    return Fingerprint(**store.read_manifest(path, kind)["fingerprint"])


class Session:
    """`queried` is False where no query will be run, so that a backbone need not read text.

    With `prefer_text`, the default backbone is the one that reads text, even where there are labels, and one that
    reads none is taken even where there are no labels.
    """

    def __init__(
        self, options: Options, labels: Labels | None = None, *, queried: bool = True, prefer_text: bool = False
    ) -> None:
        self.options, self.labels, self.prefer_text = options, labels, prefer_text
        self.learns = labels is not None and bool(labels.entries)  # as facts alone are never learned
        self.needs_text = queried and not self.learns and options.model is None
        self._needs = "model"  # or less: "embeddings" for example images, "files" for facts
        self.on_progress: OnProgress | None = None  # as for `Index.build`

    def limit_to(self, queries: Sequence[Query] = (), *, rules: Path | None = None) -> None:
        """Promise that only these queries will run. Without concepts they need no model, and facts no embedding."""
        vocabulary = self.labels.vocabulary if self.labels else Vocabulary([])
        if self.options.model is not None:
            vocabulary = self.algebra.vocabulary.with_facts(vocabulary.facts.given.values())
        try:
            if rules is not None:
                queries = [rule.checked for rule in read_rules(rules, as_expression, vocabulary.is_name).values()]
            atoms = [atom for query in queries for atom in vocabulary.bind(query).atoms()]
        except QueryError:  # `check` will say, unless it is a word that a text backbone reads
            return
        if atoms and all(isinstance(atom, Comparison | Like) for atom in atoms):
            self._needs = "embeddings" if any(isinstance(atom, Like) for atom in atoms) else "files"
            self.needs_text = False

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
        """For a folder of photos: the one asked for, the model's, the last suitable index's, or the default."""
        backbone, reason = self._choose_backbone()
        found = backbone.fingerprint
        if self.options.model is not None:
            _fingerprint(self.options.model, "model").require(found, ours="the model", theirs="the index would come")
        if self.needs_text and not found.reads_text and not self.prefer_text:
            raise BackboneError(
                f"{found.name}{reason} reads no text: give --labels or --model, or use --backbone {TEXT_BACKBONE}"
            )
        log.info("backbone: %s%s", found.name, reason)
        return backbone

    def _choose_backbone(self) -> tuple[Backbone, str]:
        model, index = self.options.model, self.options.index
        if self.options.backbone:
            return resolve(self.options.backbone), ""
        if model is not None:
            if known := find(wanted := _fingerprint(model, "model")):
                return known, " (the model's)"
            if store.holds(model, "backbone"):
                return resolve(model), " (tuned with the model)"
            raise BackboneError(
                f"the model was fitted on {wanted.name or 'unnamed'} embeddings: give such embeddings in place of the "
                "folder, or the --backbone that made them"
            )
        if index and store.holds(index, "index") and (known := find(_fingerprint(index, "index"))):
            return known, " (the index's)"
        for recent in recent_backbones(self.options.folder):
            if (recent.reads_text or not self.needs_text) and (known := find(recent)):
                return known, " (of this folder's last index)"
        if self.needs_text or (self._needs == "embeddings" and not self.learns):
            return resolve(TEXT_BACKBONE), " (there are no labels)"
        return resolve(TEXT_BACKBONE if self.prefer_text else DEFAULT), " (the default)"

    @cached_property
    def index(self) -> Index:
        options = self.options
        if options.ignore and self.source != "photos":
            raise DataError(f"--ignore passes over files of a folder of photos: for {options.folder}, use --exclude")
        if self.source == "photos" and self._needs == "files":
            log.info("facts alone need no backbone or model, so no image is embedded")
            index = listed(options.folder, options.ignore or ())
        elif self.source == "photos":
            how: dict[str, Any] = {"path": options.index, "device": options.device, "ray": options.ray}
            how |= {"regions": options.regions, "ignore": options.ignore, "on_progress": self.on_progress}
            index = Index.build(options.folder, backbone=self.backbone, progress=options.progress, **how)
        elif self.source == "index":
            index = Index.open(options.folder)
            index.folder = options.images or index.folder
        else:
            columns: dict[str, Any] = {
                "id_column": options.id_column,
                "column": options.vector_column,
                "ids": options.ids,
            }
            index = Index.read(
                options.folder, backbone=options.backbone, folder=options.images, to=options.index, **columns
            )
        index.backbone = index.backbone or options.backbone
        for name, reason in list(index.skipped.items())[:10]:
            log.warning("skipped %s: %s", name, reason)
        if len(index.skipped) > 10:
            log.warning("skipped %s more, all listed in %s/index.json", f"{len(index.skipped) - 10:,}", index.path)
        return index

    @property
    def _method(self) -> str | None:
        from visualgebra.compiler.methods import with_form

        return with_form(self.options.method, self.options.form)

    def unfitted(self, *, cached: bool = True) -> Algebra:
        from visualgebra.algebra import Algebra
        from visualgebra.modules.settings import Operators
        from visualgebra.workspace.model_cache import CachedAlgebra

        options = self.options
        antonyms = read_antonyms(options.antonyms) if options.antonyms else ()
        make = Operators.paper if options.operators == "paper" else Operators
        return (CachedAlgebra if cached else Algebra)(
            method=self._method or "exact",
            # With no labels there is nothing else to train, so the composer waits until it is asked for.
            composer=None if self.needs_text and options.method != "neural" and not options.form else options.composer,
            operators=make(word_vectors=options.word_vectors, antonyms=antonyms),
            adapter=options.adapter,
            device=options.device,
            seed=options.seed,
            progress=self.options.progress,
        )

    @cached_property
    def algebra(self) -> Algebra:
        from visualgebra.workspace.model_cache import CachedAlgebra

        if self.options.model is not None:
            algebra = CachedAlgebra.load(self.options.model, device=self.options.device)
            algebra.method, algebra.progress = self._method or algebra.method, self.options.progress
            return algebra
        if self._needs != "model":
            return self.unfitted()
        algebra = self.unfitted()
        assert isinstance(algebra, CachedAlgebra)
        algebra = (algebra.fit if self.options.whole_fit else algebra.fit_or_update)(self.index, self.labels)
        if self.learns:
            log.info("%s", "model: from the cache" if getattr(algebra, "from_cache", False) else algebra.report_)
        return algebra

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        from visualgebra.training.training_set import usable_vocabulary

        if self.labels is None or not self.learns:
            facts = self.labels.vocabulary.facts.given.values() if self.labels else ()
            return Vocabulary([], open_words=True, facts=facts)
        if self._needs != "model":
            return self.labels.vocabulary
        fingerprint = (self.backbone if self.source == "photos" else self.index).fingerprint
        vocabulary = usable_vocabulary(self.labels, reads_text=fingerprint.reads_text)
        if self.options.word_vectors:
            vocabulary.open_object = WordVectors(self.options.word_vectors).knows
        return vocabulary

    def check(self, query: Query) -> object:
        """Raise now, before any image is embedded, for a query that could not run."""
        if self.options.model is None:
            vocabulary, bound = self._vocabulary, self._vocabulary.bind(query)
        else:
            classifier = self.algebra.compile(query, known=self.labels)
            vocabulary, bound = classifier.informed.known.vocabulary, classifier.query
        vocabulary.facts.require(bound)
        for atom in bound.atoms():
            if isinstance(atom, Comparison) and self.labels is not None:  # its column is read, and may have a bad cell
                for fact in (fact for fact in self.labels.fact_columns if fact.name == atom.field):
                    fact.truth(atom)
            elif isinstance(atom, Like) and self.source == "photos":
                from visualgebra.compiler.likeness import locate

                locate(atom.image, list(list_images(self.options.folder).files), self.options.folder.resolve())
        return bound

    def check_rules(self, rules: Rules) -> None:
        """`check`, for every rule of a file."""
        vocabulary = self._vocabulary if self.options.model is None else self.algebra.vocabulary
        read_rules(rules, self.check, vocabulary.is_name)

    @cached_property
    def known(self) -> Labels | None:
        """What replaces predictions and supplies facts."""
        if self.labels is None:
            return None
        if self.options.model is not None and (match_ids(self.labels.ids, self.index.ids) < 0).all():
            warn(f"--labels is ignored: none of its ids, such as {self.labels.ids[0]!r}, is an image here")
            return None
        if not self.options.predicted:
            return self.labels
        return self.labels.only_facts(self.algebra.vocabulary.facts.without_order if self.options.model else ())

    def compile(self, query: Query) -> Classifier:
        return self.algebra.compile(query, known=self.known)

    def labelled_ids(self) -> list[str]:
        """The index's images that have labels, or that the saved model was fitted on."""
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
