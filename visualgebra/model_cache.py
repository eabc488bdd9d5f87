"""An Algebra whose `fit` first looks in the user's cache."""

import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from visualgebra.algebra import Algebra
from visualgebra.errors import StoreError, log
from visualgebra.index.index import Index, blocks
from visualgebra.labels.labels import Labels
from visualgebra.models.settings import Composer, Operators, to_json
from visualgebra.storage import store
from visualgebra.storage.cache import cache_folder
from visualgebra.storage.checksums import digest
from visualgebra.training.fitting import TRAINING_VERSION

_KEPT_MODELS = 40


class CachedAlgebra(Algebra):
    """The key holds all that shapes a model. Unlabelled images do so only where they scale words' scores."""

    from_cache = False

    def _key(self, index: Index, labels: Labels | None) -> str:
        operators = to_json(Operators.of(self.operators))
        composer = self.composer and to_json(Composer.of(self.composer))
        parts: list[Any] = [TRAINING_VERSION, asdict(index.fingerprint), operators, composer]
        parts += [self.adapter, self.primitives, self.seed]
        if operators["word_vectors"] not in (None, "text"):
            status = Path(operators["word_vectors"]).stat()
            parts += [status.st_size, status.st_mtime_ns]
        if labels is not None:
            matched, rows, _ = labels.align(index.ids)
            vectors = [digest(index.embeddings[part]) for _, part in blocks(rows)]
            parts += [labels.checksum, labels.notes, matched.ids, vectors]
        return digest(*parts, index.checksum if index.fingerprint.reads_text else None)

    def fit(self, index: Index, labels: Labels | None = None, **options: Any) -> Algebra:
        if any(value is not None for value in options.values()):
            return super().fit(index, labels, **options)
        path = cache_folder() / "models" / self._key(index, labels)
        self.from_cache = False
        if store.holds(path, "model"):
            try:
                model = Algebra.load(path, device=self.device).model_
            except StoreError as error:
                log.info("fitting again: %s", error)
                shutil.rmtree(path, ignore_errors=True)
            else:
                with suppress(OSError):
                    path.touch()
                self.from_cache = True
                return self._adopt(model)
        super().fit(index, labels)
        try:
            self.save(path)
            for old in sorted(path.parent.iterdir(), key=lambda each: -each.stat().st_mtime_ns)[_KEPT_MODELS:]:
                shutil.rmtree(old, ignore_errors=True)
        except (StoreError, OSError) as error:
            log.warning("the model is not cached: %s", error)
        return self
