"""The weights that the package ships. `benchmarks/train_shipped.py` learns them, and NOTICE.md credits their data."""

from functools import lru_cache
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.backbones.word_constants import SIGLIP2
from visualgebra.errors import StoreError

INSTANCES_FILE = Path(__file__).with_name("instances.safetensors")


def shipped_file(fingerprint: Fingerprint) -> Path | None:
    """Return the file of the algebra that is shipped for a backbone, or None if it has none."""
    constants = fingerprint.word_constants
    return Path(__file__).with_name(constants.algebra) if constants and constants.algebra else None


def shipped_weights(fingerprint: Fingerprint, pretrained: bool | str | Path) -> dict[str, Tensor]:
    """Return the weights that a fit starts from: none, the package's own, or those of a file that was trained again."""
    own = shipped_file(fingerprint)
    if own is None or pretrained is False:
        return {}
    return with_current_operators(_package_weights(own) if pretrained is True else _read(Path(pretrained)))


def instance_weights() -> dict[str, Tensor]:
    """Return the `layers` of the `InstanceNetwork`, which reads only logits and boxes, so that every model has it.

    With them come what it adds to the directions of `numbers`, and the calibration of the head's `objectness`.
    """
    return dict(_package_weights(INSTANCES_FILE))


def with_current_operators(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return `weights` with the package's operators in place of any from before objects.

    Their nouns stay, and gain the terms that read an object's box, which are 0 on cells.
    """
    kept = {
        name: each for name, each in weights.items() if not name.startswith(("attributes.", "counts.", "relations."))
    }
    if "attributes.colours" in weights:
        own = _package_weights(INSTANCES_FILE.with_name(str(SIGLIP2.algebra)))
        kept |= {name: each for name, each in own.items() if name.startswith(("colours.", "nouns.on_objects"))}
    return kept


@lru_cache(maxsize=2)
def _package_weights(path: Path) -> dict[str, Tensor]:
    return _read(path)


def _read(path: Path) -> dict[str, Tensor]:
    try:
        return {name: weights.float() for name, weights in load_file(path).items()}
    except (OSError, SafetensorError) as error:
        raise StoreError(f"cannot read the pretrained algebra in {path}: {error}") from None
