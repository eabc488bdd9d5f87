"""Text as vectors in a backbone's space."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from visualgebra.backbones.backbone import Fingerprint, find
from visualgebra.errors import BackboneError
from visualgebra.storage.cache import cache_folder, recall, remember
from visualgebra.storage.checksums import digest


@lru_cache(maxsize=2)
def _tower(fingerprint: Fingerprint) -> Callable[[Sequence[str]], np.ndarray]:
    if not fingerprint.reads_text or (backbone := find(fingerprint)) is None:
        raise BackboneError(f"{fingerprint} reads no text" if not fingerprint.reads_text else f"{fingerprint} is gone")
    return backbone.text_tower()


def embed_text(fingerprint: Fingerprint, texts: Sequence[str]) -> np.ndarray:
    """A unit vector for each text. Each is cached on disk, so the tower loads only for a new one."""
    folder = cache_folder() / "text" / str(fingerprint.weights)
    paths = {text: folder / f"{digest(text)}.f32" for text in texts}
    vectors = {text: np.frombuffer(kept, np.float32) for text, path in paths.items() if (kept := recall(path))}
    missing = [text for text in paths if text not in vectors]
    for batch in (missing[start : start + 32] for start in range(0, len(missing), 32)):
        for text, vector in zip(batch, _tower(fingerprint)(batch), strict=True):
            vectors[text] = vector
            remember(paths[text], vector.astype(np.float32).tobytes())
    return np.stack([vectors[text] for text in texts])
