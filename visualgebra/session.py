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
from visualgebra.errors import BackboneError, DataError, log, warn
from visualgebra.index.building import OnProgress, recent_backbones
from visualgebra.index.embedding_files import holds_embeddings
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import Query
from visualgebra.language.rules import Rules, read_rules
from visualgebra.models.word_vectors import WordVectors, read_antonyms
from visualgebra.storage import store

if TYPE_CHECKING:
    from visualgebra.algebra import Algebra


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
    progress: bool = False


def _fingerprint(path: Path, kind: str) -> Fingerprint:
    return Fingerprint(**store.read_manifest(path, kind)["fingerprint"])


class Session:
    """`queried` is False where no query will be run, so that a backbone need not read text.

    With `prefer_text`, the default backbone is the one that reads text, even where there are labels.
    """

    def __init__(
        self, options: Options, labels: Labels | None = None, *, queried: bool = True, prefer_text: bool = False
    ) -> None:
        self.options, self.labels, self.prefer_text = options, labels, prefer_text
        self.needs_text = queried and labels is None and options.model is None
        self.on_progress: OnProgress | None = None  # as for `Index.build`

    @cached_property
    def _kind(self) -> str:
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
        if self.needs_text and not found.reads_text:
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
        if self.needs_text:
            return resolve(TEXT_BACKBONE), " (there are no labels)"
        return resolve(TEXT_BACKBONE if self.prefer_text else DEFAULT), " (the default)"

    @cached_property
    def index(self) -> Index:
        options = self.options
        if options.ignore and self._kind != "photos":
            raise DataError(f"--ignore passes over files of a folder of photos: for {options.folder}, use --exclude")
        if self._kind == "photos":
            how: dict[str, Any] = {"path": options.index, "device": options.device, "ray": options.ray}
            how |= {"regions": options.regions, "ignore": options.ignore, "on_progress": self.on_progress}
            index = Index.build(options.folder, backbone=self.backbone, progress=options.progress, **how)
        elif self._kind == "index":
            index = Index.open(options.folder)
            index.folder = options.images or index.folder
        else:
            columns = {"id_column": options.id_column, "column": options.vector_column, "ids": options.ids}
            index = Index.read(
                options.folder, backbone=options.backbone, folder=options.images, to=options.index, **columns
            )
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
        from visualgebra.model_cache import CachedAlgebra
        from visualgebra.models.settings import Operators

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
        from visualgebra.model_cache import CachedAlgebra

        if self.options.model is not None:
            algebra = CachedAlgebra.load(self.options.model, device=self.options.device)
            algebra.method, algebra.progress = self._method or algebra.method, self.options.progress
            return algebra
        algebra = self.unfitted().fit(self.index, self.labels)
        if self.labels is not None:
            log.info("%s", "model: from the cache" if getattr(algebra, "from_cache", False) else algebra.report_)
        return algebra

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        from visualgebra.training.training_set import usable_vocabulary

        if self.labels is None:
            return Vocabulary([], open_words=True)
        fingerprint = (self.backbone if self._kind == "photos" else self.index).fingerprint
        vocabulary = usable_vocabulary(self.labels, reads_text=fingerprint.reads_text)
        if self.options.word_vectors:
            vocabulary.open_object = WordVectors(self.options.word_vectors).knows
        return vocabulary

    def check(self, query: Query) -> object:
        """Raise now, before any image is embedded, for a query that could not run."""
        return self._vocabulary.bind(query) if self.options.model is None else self.algebra.compile(query)

    def check_rules(self, rules: Rules) -> None:
        """`check`, for every rule of a file."""
        vocabulary = self._vocabulary if self.options.model is None else self.algebra.vocabulary
        read_rules(rules, self.check, vocabulary.is_name)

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
