"""Learn the weights that the package ships, from labelled scenes, scenes-more and remarks. It reads no truth.json."""

from pathlib import Path

from common import arguments, say
from safetensors.torch import save_file
from shipped import head, instances, nouns, operators
from shipped.photos import Photos, Truth, where
from shipped.texts import write_texts
from torch import Tensor, arange

from visualgebra.backbones.regions import HEAD_FILE
from visualgebra.scorers.modules.instances import InstanceNetwork
from visualgebra.scorers.scorer import prefixed, under
from visualgebra.scorers.shipped import INSTANCES_FILE, instance_weights, shipped_file
from visualgebra.scorers.words.shipped import ShippedWords


def save(weights: dict[str, Tensor], path: Path) -> None:
    save_file({name: value.detach().clone().contiguous() for name, value in weights.items()}, path)
    say("wrote", path)


def train(photos: Photos, kept: Path | None, out: Path | None) -> None:
    """Learn the nouns and operators. The instance network is the package's own, so `out` leaves it as it is."""
    boxed = photos.with_views(kept)
    if out is None:
        others = (nouns.fit_nouns(boxed, where(boxed.truth.sources % 2 != fold)) for fold in range(2))
        folds = [ShippedWords(photos.fingerprint, each) for each in others]
        save(instances.fit_instances(boxed, folds, instances.held_out_cells(photos)), INSTANCES_FILE)
    words = nouns.fit_nouns(boxed, arange(len(boxed.truth.paths))) | nouns.fit_other_words(photos)
    words |= {"colour_offset": nouns.colour_offset(photos), "everyday": nouns.everyday_weights(photos)}
    colours = operators.fit_colours(
        photos, ShippedWords(photos.fingerprint, words), InstanceNetwork(under(instance_weights(), "layers"))
    )
    weights = prefixed(words, "nouns") | prefixed(colours, "colours")
    save(
        weights | prefixed(operators.fit_descriptions(photos), "descriptions"), out or shipped_file(photos.fingerprint)
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--indexes", type=Path, help="a folder that keeps the indexes")
    parser.add_argument("--out", type=Path, help="write here, for Algebra(pretrained=PATH), and not into the package")
    parser.add_argument("--texts", action="store_true", help="first embed the package's common words again")
    parser.add_argument("--head", action="store_true", help="train only the object head; then delete every index")
    options = parser.parse_args()
    if options.head:
        trained = head.train_head(Truth.read(options.data), quick=options.quick)
        save({name: each.half() for name, each in trained.state_dict().items()}, options.out or HEAD_FILE)
        return
    photos = Photos.read(options.data, options.indexes)
    if options.texts:
        write_texts(photos.fingerprint)
    train(photos, options.indexes, options.out)


if __name__ == "__main__":
    main()
