"""The labels, the index and the model that a command's shared options stand for, each made when first needed."""

from __future__ import annotations

from argparse import Namespace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from visualgebra.backbones import backbone as backbones
from visualgebra.backbones.images import list_images
from visualgebra.cli.labelling import read_labels
from visualgebra.errors import BackboneError, log
from visualgebra.index.building import recent_backbones
from visualgebra.index.importing import parquet_shards, read_id_list
from visualgebra.index.index import Index, blocks
from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Query
from visualgebra.models.word_vectors import WordVectors, read_antonyms
from visualgebra.storage import store

if TYPE_CHECKING:
    from visualgebra.algebra import Algebra
    from visualgebra.labels.vocabulary import Vocabulary


class Workspace:
    """`use_model` is False where --model is an output. `needs_text` is False where no query will be run."""

    def __init__(self, arguments: Namespace, *, use_model: bool = True, needs_text: bool = True) -> None:
        self.arguments = arguments
        self.model_path = arguments.model if use_model else None
        self.needs_text = needs_text and not arguments.labels and self.model_path is None
        self.progress = not arguments.quiet

    @cached_property
    def labels(self) -> Labels | None:
        return read_labels(self.arguments)

    @cached_property
    def _kind(self) -> str:
        source = self.arguments.folder
        if source.is_file() or source.suffix.lower() in (".npy", ".parquet"):
            return "embeddings"
        if (
            source.is_dir()
            and (store.holds(source, "index") or parquet_shards(source))
            and not list_images(source).files
        ):
            return "index" if store.holds(source, "index") else "embeddings"
        return "photos"

    @cached_property
    def backbone(self) -> str:
        """For a folder of photos: the one asked for, the model's, the last suitable index's, or the default."""
        name, reason = self._choose_backbone()
        fingerprint = backbones.resolve(name).fingerprint
        if self.model_path is not None:
            wanted = backbones.Fingerprint(**store.read_manifest(self.model_path, "model")["fingerprint"])
            wanted.require(fingerprint, ours="the model", theirs="the index would come")
        if self.needs_text and not fingerprint.reads_text:
            raise BackboneError(f"{name}{reason} reads no text: give --labels or --model, or use --backbone siglip")
        log.info("backbone: %s%s", name, reason)
        return name

    def _choose_backbone(self) -> tuple[str, str]:
        arguments = self.arguments
        if arguments.backbone:
            return arguments.backbone, ""
        if self.model_path is not None:
            name = store.read_manifest(self.model_path, "model")["fingerprint"]["name"]
            if name not in backbones.NAMED and store.holds(self.model_path, "backbone"):
                return str(self.model_path), " (tuned with the model)"
            if name not in backbones.NAMED:
                raise BackboneError(
                    f"the model was fitted on {name or 'unnamed'} embeddings: give such embeddings in place of the "
                    "folder, or the --backbone that made them"
                )
            return name, " (the model's)"
        if arguments.index and store.holds(arguments.index, "index"):
            name = store.read_manifest(arguments.index, "index")["fingerprint"]["name"]
            if name in backbones.NAMED:
                return name, " (the index's)"
        for recent in recent_backbones(arguments.folder):
            if recent.name in backbones.NAMED and (recent.reads_text or not self.needs_text):
                return str(recent.name), " (of this folder's last index)"
        return (
            (backbones.TEXT_BACKBONE, " (there are no labels)")
            if self.needs_text
            else (backbones.DEFAULT, " (the default)")
        )

    @cached_property
    def index(self) -> Index:
        arguments = self.arguments
        if self._kind == "photos":
            options = {"path": arguments.index, "device": arguments.device, "ray": arguments.ray}
            index = Index.build(arguments.folder, backbone=self.backbone, progress=self.progress, **options)
        elif self._kind == "index":
            index = Index.open(arguments.folder)
            index.folder = arguments.images or index.folder
        else:
            index = Index.read(
                arguments.folder,
                ids=arguments.ids,
                id_column=None if arguments.labels else arguments.id_column,
                column=arguments.vector_column,
                backbone=arguments.backbone,
                folder=arguments.images,
                to=arguments.index,
            )
        for name, reason in list(index.skipped.items())[:10]:
            log.warning("skipped %s: %s", name, reason)
        if len(index.skipped) > 10:
            log.warning("skipped %s more, all listed in %s/index.json", f"{len(index.skipped) - 10:,}", index.path)
        return index

    def unfitted(self) -> Algebra:
        from visualgebra.cli.cached import CachedAlgebra
        from visualgebra.models.settings import Operators

        arguments = self.arguments
        antonyms = read_antonyms(arguments.antonyms) if arguments.antonyms else ()
        make = Operators.paper if arguments.operators == "paper" else Operators
        return CachedAlgebra(
            method=arguments.method or "exact",
            # With no labels there is nothing else to train, so the composer waits until it is asked for.
            composer=None if self.needs_text and arguments.method != "neural" else arguments.composer,
            operators=make(word_vectors=arguments.word_vectors, antonyms=antonyms),
            adapter=arguments.adapter,
            device=arguments.device,
            seed=arguments.seed,
            progress=self.progress,
        )

    @cached_property
    def algebra(self) -> Algebra:
        from visualgebra.cli.cached import CachedAlgebra

        if self.model_path is not None:
            algebra = CachedAlgebra.load(self.model_path, device=self.arguments.device)
            algebra.method, algebra.progress = self.arguments.method or algebra.method, self.progress
            return algebra
        algebra = self.unfitted().fit(self.index, self.labels)
        if self.labels is not None:
            cached = getattr(algebra, "from_cache", False)
            log.info("%s", "model: from the cache" if cached and self.arguments.model is None else algebra.report_)
        return algebra

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        from visualgebra.labels.vocabulary import Vocabulary
        from visualgebra.training.training_set import usable_vocabulary

        if self.labels is None:
            return Vocabulary([], open_words=True)
        fingerprint = backbones.resolve(self.backbone).fingerprint if self._kind == "photos" else self.index.fingerprint
        vocabulary = usable_vocabulary(self.labels, reads_text=fingerprint.reads_text)
        if self.arguments.word_vectors:
            vocabulary.open_object = WordVectors(self.arguments.word_vectors).knows
        return vocabulary

    def check(self, query: Query) -> object:
        """Raise now, before any image is embedded, for a query that could not run."""
        return self._vocabulary.bind(query) if self.model_path is None else self.algebra.compile(query)

    @cached_property
    def listed(self) -> dict[str, list[str] | None]:
        """The ids of --only and --exclude."""
        paths = {"only": self.arguments.only, "exclude": self.arguments.exclude}
        return {name: path and read_id_list(path) for name, path in paths.items()}

    def filters(self) -> dict[str, list[str] | None]:
        """`listed`, with the labelled images excluded too under --unlabelled."""
        if not self.arguments.unlabelled:
            return self.listed
        if self.labels is not None:
            matched = self.labels.align(self.index.ids)[0]
            labelled = [matched.ids[row] for row in matched.answered().tolist()]
        else:
            from visualgebra.models.model import image_hashes

            hashes = np.concatenate([image_hashes(block) for _, block in blocks(self.index.embeddings)])
            labelled = [self.index.ids[row] for row in np.flatnonzero(np.isin(hashes, self.algebra.model_.trained_on))]
        return {**self.listed, "exclude": [*(self.listed["exclude"] or ()), *labelled]}
