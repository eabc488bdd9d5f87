"""The weights that the package ships. `benchmarks/train_shipped.py` learns them, and NOTICE.md credits their data."""

from functools import lru_cache
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.errors import StoreError


def shipped_file(fingerprint: Fingerprint) -> Path | None:
    """Return the file of the algebra that is shipped for a backbone, or None if it has none."""
    constants = fingerprint.word_constants
    return Path(__file__).with_name(constants.algebra) if constants and constants.algebra else None


def shipped_weights(fingerprint: Fingerprint, pretrained: bool | str | Path) -> dict[str, Tensor]:
    """Return the weights that a fit starts from: none, the package's own, or those of a file that was trained again."""
    own = shipped_file(fingerprint)
    if own is None or pretrained is False:
        return {}
    return dict(_package_weights(own) if pretrained is True else _read(Path(pretrained)))


@lru_cache(maxsize=2)
def _package_weights(path: Path) -> dict[str, Tensor]:
    return _read(path)


def _read(path: Path) -> dict[str, Tensor]:
    try:
        return {name: weights.float() for name, weights in load_file(path).items()}
    except (OSError, SafetensorError) as error:
        raise StoreError(f"cannot read the pretrained algebra in {path}: {error}") from None
