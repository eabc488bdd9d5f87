"""Fits the constants in `visualgebra/backbones/word_constants.py`, on the labelled scenes and mosaics alone."""

import json
from pathlib import Path

import numpy as np
import torch
from common import arguments, photo_index, table
from sklearn.linear_model import LogisticRegression

from visualgebra import Index, Labels, backbones
from visualgebra.backbones.backbone import resolve
from visualgebra.backbones.devices import CPU
from visualgebra.backbones.word_constants import EVERYDAY_WORDS, Scale
from visualgebra.common.metrics import sigmoid
from visualgebra.language.attribute_words import is_attribute_word
from visualgebra.language.kinds import with_kinds
from visualgebra.scorers.modules.detectors import BEST
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.packed_regions import PackedRegions
from visualgebra.scorers.regions.locators import covered
from visualgebra.scorers.words.vectors import attribute_direction, directions, generality, prompted

BACKBONES = ("siglip2", "siglip")
_LEAST_BOXES, _ROUNDS = 12, 3
# Narrow nouns differ too little in generality to show its weight. Queries on labelled scenes and shoes chose this.
_GENERALITY = 20.0


def fitted(features: np.ndarray, truth: np.ndarray) -> list[float]:
    model = LogisticRegression(C=1e6, solver="newton-cholesky", fit_intercept=False).fit(features, truth)
    return model.coef_[0].tolist()


def cosines(index: Index, word: str, scale: Scale | None) -> torch.Tensor:
    """Return what each field of a `Scale` multiplies: in the best regions by `scale` or, with none, in whole images."""
    vectors = directions(index.fingerprint, [word])
    whole, images = torch.tensor(index.embeddings).float() @ vectors.T, Images.of(index, slice(None), CPU)
    own, sizes = (images.regions.products(vectors)[0], images.regions.sizes) if scale else (0 * whole, 0 * whole)
    parts = own, own.mean(1, True), whole, generality(index.fingerprint, vectors), torch.ones(1), sizes * whole, sizes
    features = torch.stack(torch.broadcast_tensors(*parts), 2)
    if scale is None:
        return features[:, 0]
    best = (features @ torch.tensor(scale)).topk(len(BEST), 1).indices
    return torch.tensor(BEST) @ features.take_along_dim(best[..., None], 1)


def examples(index: Index, labels: Labels, names: list[str], scale: Scale | None) -> tuple[np.ndarray, np.ndarray]:
    features = torch.cat([cosines(index, name, scale) for name in names])
    return features.numpy(), np.concatenate([labels.truth(f'"{name}"') for name in names])


def labelled(data: Path, name: str, backbone: str, kept: Path | None) -> tuple[Index, Labels]:
    index = photo_index(data / name, backbone, kept)
    labels = Labels.read(data / name / "labels.json").align(index.ids)[0]
    return index.select(labels.ids), labels


def scale(index: Index, labels: Labels, *, regions: bool) -> Scale:
    """Broad words are left out, as they are looked for through their kinds."""
    names = [name for name in labels.concepts if len(with_kinds(name)) == 1 and not is_attribute_word(name)]
    found = Scale(1.0, 0.0, 0.0, 0.0, 0.0)
    for _ in range(_ROUNDS if regions else 1):  # as the scale decides which regions are best
        features, truth = examples(index, labels, names, found if regions else None)
        used, weights = features.any(0), np.zeros(features.shape[1])
        weights[used] = fitted(features[:, used], truth)
        found = Scale(*weights.tolist())
    if not regions:
        return found
    raised = (_GENERALITY - found.generality) * float(features[:, 3].mean())
    return found._replace(generality=_GENERALITY, offset=found.offset - raised)


def attribute_constants(index: Index, labels: Labels, nouns: Scale) -> list[float]:
    """The offset at which the materials are expected as often as they occur, and then `on_object`."""
    terms = [term for term in labels.vocabulary.terms if (labels.box_truth(term.name) == 1).sum() >= _LEAST_BOXES]
    attributes, objects = ([term.name for term in terms if term.role == role] for role in ("attribute", "object"))
    features, truth = examples(index, labels, attributes, nouns)
    offsets = np.linspace(-5, 5, 201)
    expected = sigmoid(features @ nouns + offsets[:, None]).mean(1)
    inside, shown, answers = covered(labels.boxes.corners, index, labels.boxes.rows), [], []
    for target in objects:
        chosen = labels.box_truth(target) == 1
        vectors = torch.stack([attribute_direction(index.fingerprint, each, target) for each in attributes])
        products = PackedRegions(index.regions[labels.boxes.rows[chosen]]).products(vectors).permute(1, 2, 0).numpy()
        shown.append((products * inside[chosen, :, None]).sum(1) / inside[chosen].sum(1, keepdims=True))
        answers.append(np.stack([labels.box_truth(each)[chosen] for each in attributes], 1))
    on_object = fitted(np.vander(np.concatenate(shown).ravel(), 2), np.concatenate(answers).ravel())
    return [float(offsets[np.abs(expected - truth.mean()).argmin()]), *on_object]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--indexes", type=Path, help="a folder that keeps the indexes")
    parser.add_argument("--backbone", action="append", help="default: siglip2 and siglip")
    parser.add_argument("--everyday", action="store_true", help="instead, write the everyday words' files anew")
    options, rows = parser.parse_args(), []
    if options.everyday:
        for fingerprint in (resolve(name).fingerprint for name in BACKBONES):
            mean = prompted(fingerprint, EVERYDAY_WORDS).mean(0).double().round(decimals=6).tolist()
            path = Path(backbones.__file__).with_name("data") / fingerprint.word_constants.everyday
            path.write_text(json.dumps(mean, separators=(",", ":")) + "\n")
        return
    for backbone in options.backbone or BACKBONES:
        index, labels = labelled(options.data, "scenes", backbone, options.indexes)
        for regions in (False, True)[: 1 + (index.regions is not None)]:
            found = scale(index, labels, regions=regions)
            rows.append([backbone, regions, len(index), *(f"{value:.2f}" for value in found)])
        if index.regions is not None:
            constants = attribute_constants(*labelled(options.data, "mosaics", backbone, options.indexes), found)
            table("Attributes", ["attribute_offset", "on_object: slope", "offset"], [np.round(constants, 2)])
    table("Scales", ["backbone", "regions", "photos", *Scale._fields], rows)


if __name__ == "__main__":
    main()
