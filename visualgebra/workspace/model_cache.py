"""An Algebra whose `fit` first looks in the user's cache."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from visualgebra.algebra import Algebra
from visualgebra.classifier import Classifier
from visualgebra.compiler.methods import is_neural
from visualgebra.errors import StoreError, log
from visualgebra.index.index import Index, blocks
from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Query
from visualgebra.models.model import DeferredComposer, Model
from visualgebra.modules.settings import Composer, Operators, to_json
from visualgebra.search import cached_scores
from visualgebra.storage import store
from visualgebra.storage.cache import cache_folder, is_entry, recall, remember
from visualgebra.storage.checksums import digest
from visualgebra.training.additions import Snapshot
from visualgebra.training.fitting import TRAINING_VERSION
from visualgebra.training.training_set import usable_vocabulary

_KEPT_MODELS = 40


class CachedAlgebra(Algebra):
    """The key holds all that shapes a model. Unlabelled images do so only on a backbone that reads text."""

    from_cache = False
    _home: tuple[Model, Path] | None = None  # a model, and where the cache keeps it

    def _settings(self, index: Index) -> list[Any]:
        operators = to_json(Operators.of(self.operators))
        composer = self.composer and to_json(Composer.of(self.composer))
        parts: list[Any] = [TRAINING_VERSION, asdict(index.fingerprint), operators, composer]
        parts += [self.adapter, self.primitives, self.seed]
        if operators["word_vectors"] not in (None, "text"):
            status = Path(operators["word_vectors"]).stat()
            parts += [status.st_size, status.st_mtime_ns]
        return parts

    def _key(self, index: Index, labels: Labels | None) -> str:
        parts = self._settings(index)
        if labels is not None:
            matched, rows, _ = labels.align(index.ids)
            vectors = [digest(index.embeddings[part]) for _, part in blocks(rows)]
            parts += [labels.checksum, labels.notes, matched.ids, vectors]
        return digest(*parts, [index.checksum, index.regions_checksum] if index.fingerprint.reads_text else None)

    def fit(self, index: Index, labels: Labels | None = None, **options: Any) -> Algebra:
        if any(value is not None for value in options.values()):
            return super().fit(index, labels, **options)
        path = cache_folder() / "models" / self._key(index, labels)
        model = self._stored(path)
        self.from_cache = model is not None
        if model is None:
            super().fit(index, labels)
            self._store(path)
        else:
            model.facts = labels.only_facts() if labels and labels.fact_columns else None
            self._adopt(model)
        self._home = self.model_, path
        return self

    def fit_or_update(self, index: Index, labels: Labels | None) -> Algebra:
        """`fit`, but on an index whose scores are cached, a few added labels refit their own concepts alone."""
        if labels is None or labels.boxes or not labels.entries or len(index) < cached_scores.MIN_IMAGES:
            return self.fit(index, labels)
        matched, rows, _ = labels.align(index.ids)
        terms = usable_vocabulary(matched, reads_text=index.fingerprint.reads_text).terms
        concepts = [[term.name, term.role, term.single_valued, bool(term.problem)] for term in terms]
        note = cache_folder() / "fits" / digest(self._settings(index), concepts)
        models, key = cache_folder() / "models", self._key(index, labels)
        images = digest(index.checksum, index.regions_checksum)
        if not is_neural(self.method) and not store.holds(models / key, "model") and (last := recall(note)):
            checksum, base, content = last.split(b" ", 2)
            gained = Snapshot.from_bytes(content).additions(matched, rows) if checksum.decode() == images else None
            if gained and (model := self._stored(models / base.decode())):
                log.info("refitted only %s, which gained labels: the command `fit` refits all", ", ".join(gained))
                model.facts, self.from_cache = labels.only_facts() if labels.fact_columns else None, True
                return self._adopt(model).update(index, labels, gained)
        self.fit(index, labels)
        remember(note, f"{images} {key} ".encode() + Snapshot.of(matched, rows).to_bytes())
        return self

    @classmethod
    def load(cls, path: str | Path, **options: Any) -> Algebra:
        """A saved model is never changed, so a composer that it deferred is kept in the cache once trained."""
        algebra = super().load(path, **options)
        if isinstance(algebra, CachedAlgebra) and isinstance(algebra.model_.composer, DeferredComposer):
            home = cache_folder() / "models" / digest(TRAINING_VERSION, store.read_manifest(Path(path), "model"))
            algebra._adopt(algebra._stored(home) or algebra.model_)
            algebra._home = algebra.model_, home
        return algebra

    def compile(self, query: Query, **options: Any) -> Classifier:
        if not hasattr(self, "model_"):
            return super().compile(query, **options)
        deferred = self._model.composer
        classifier = super().compile(query, **options)
        if self.model_.composer is not deferred and self._home is not None and self._home[0] is self.model_:
            self._store(self._home[1])
        return classifier

    def _stored(self, path: Path) -> Model | None:
        if not store.holds(path, "model"):
            return None
        try:
            model = Algebra.load(path, device=self.device).model_
        except StoreError as error:
            log.info("fitting again: %s", error)
            return None
        with suppress(OSError):
            path.touch()
        return model

    def _store(self, path: Path) -> None:
        try:
            self.save(path)
            ours = [each for each in path.parent.iterdir() if is_entry(each) and store.is_ours(each, "model")]
            for old in sorted(ours, key=lambda each: -each.stat().st_mtime_ns)[_KEPT_MODELS:]:
                store.discard(old, "model")
        except (StoreError, OSError) as error:
            log.warning("the model is not cached: %s", error)
