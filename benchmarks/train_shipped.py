"""Learn the algebra that the package ships, from scenes/labels.json and remarks/. It never reads truth.json."""

from pathlib import Path

import torch
from common import OUT, arguments, say
from safetensors.torch import load_file, save_file
from shipped import nouns
from shipped.operators import fit_operators
from shipped.photos import Photos
from shipped.texts import write_texts
from torch import Tensor

from visualgebra.scorers.shipped import shipped_file

_NOUNS = OUT / "shipped-nouns.safetensors"


def learned_nouns(photos: Photos, *, again: bool) -> tuple[dict[str, Tensor], nouns.Maps]:
    """Return the nouns' weights, and the maps that operators learn from. The slow part is kept for `scenes.py`."""
    if again or not _NOUNS.exists():
        on_regions, on_whole = nouns.fit_nouns(photos, torch.arange(len(photos.labels)))
        unseen = nouns.unseen_maps(photos, on_regions, on_whole)
        OUT.mkdir(exist_ok=True)
        save_file({"on_regions": on_regions, "on_whole": on_whole, "unseen": unseen}, _NOUNS)
    weights = load_file(_NOUNS) | nouns.fit_other_words(photos)
    weights |= {"colour_offset": nouns.colour_offset(photos), "everyday": nouns.everyday_weights(photos)}
    unseen = weights.pop("unseen")
    return {f"nouns.{name}": value for name, value in weights.items()}, nouns.map_reader(photos, weights, unseen)


def save(weights: dict[str, Tensor], path: Path) -> None:
    save_file({name: value.detach().clone().contiguous() for name, value in weights.items()}, path)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--indexes", type=Path, help="a folder that keeps the indexes")
    parser.add_argument("--out", type=Path, help="write here, for Algebra(pretrained=PATH), and not into the package")
    parser.add_argument("--texts", action="store_true", help="first embed the package's common words again")
    options = parser.parse_args()
    photos = Photos.read(options.data, options.indexes)
    if options.texts:
        write_texts(photos.fingerprint)
    weights, maps = learned_nouns(photos, again=not options.quick)
    say("learned the nouns")
    path = options.out or shipped_file(photos.fingerprint)
    save(weights | fit_operators(photos, maps), path)
    say("wrote", path)


if __name__ == "__main__":
    main()
