"""The photos that the shipped algebra learns from, and what people said of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import photo_index
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from visualgebra import Concept, Expression, Labels
from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.index.regions import unpack
from visualgebra.language.nouns import concept_key
from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.regions import Regions
from visualgebra.scorers.solvers.optimise import minimise

BACKBONE = "siglip2"


@dataclass(frozen=True)
class Photos:
    """The boxed photos of scenes/labels.json, and after them those of remarks/photos. No test photo is among them."""

    fingerprint: Fingerprint
    labels: Labels  # of the boxed photos
    whole: Tensor  # photos × width
    regions: Tensor  # photos × regions × width
    colours: pd.DataFrame  # the remarks on these photos, each with its photo's `row`
    relations: pd.DataFrame
    _truths: dict[Expression | str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def read(cls, data: Path, kept: Path | None) -> Photos:
        labels = Labels.read(data / "scenes" / "labels.json")
        scenes = photo_index(data / "scenes", BACKBONE, kept).select(labels.ids)
        indexes = [scenes, photo_index(data / "remarks", BACKBONE, kept)]
        ids = [name for index in indexes for name in index.ids]
        whole = torch.cat([torch.tensor(index.embeddings[:]).float() for index in indexes])
        regions = torch.cat([torch.from_numpy(unpack(index.regions[:])) for index in indexes])
        return cls(scenes.fingerprint, labels, whole, regions, *read_remarks(data, ids))

    def truth(self, query: Expression | str) -> Tensor:
        """Return 1, 0 or NaN for each boxed photo. A text is one noun."""
        if query not in self._truths:
            self._truths[query] = self.labels.truth(Concept(query) if isinstance(query, str) else query)
        return torch.from_numpy(self._truths[query])

    def images(self, rows: Tensor | slice) -> Images:
        """Return some photos as the modules read them."""
        return Images(self.whole[rows], Regions(self.regions[rows]), torch.float32)

    def maps(self, detector: Detector, rows: Tensor | slice) -> Tensor:
        """Return a detector's logit for each region of some photos."""
        return self.images(rows).run([detector])[0]

    def pooled(self, rows: Tensor, maps: Tensor, sharpness: float) -> Tensor:
        """Return the mean of each row's regions, weighed by the softmax of its map."""
        weights = (sharpness * maps).softmax(1)
        return torch.stack([each @ self.regions[row] for each, row in zip(weights, rows.tolist(), strict=True)])


def read_remarks(data: Path, ids: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the remarks on colours and on relations that are about the photos `ids`, with each one's `row` there."""
    rows, frames = {name: row for row, name in enumerate(ids)}, []
    for name in ("colours", "relations"):
        frame = pd.read_csv(data / "remarks" / f"{name}.csv")
        frame = frame[frame.image.isin(rows)].reset_index(drop=True)
        frames.append(frame.assign(row=frame.image.map(rows), object=frame.object.map(concept_key)))
    return frames[0], frames[1]


def logistic(
    features: Tensor, truth: Tensor, spreads: Tensor, prior: Tensor | None = None, weights: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return the weights and the bias of a logistic regression. Each weight may stray its `spread` from its `prior`."""
    centre = features.mean(0)
    start, scaled = (0 * spreads if prior is None else prior), (features - centre) * spreads
    believed, moves = (features - centre) @ start, torch.zeros(len(spreads) + 1, requires_grad=True)

    def loss() -> Tensor:
        logits = believed + scaled @ moves[:-1] + moves[-1]
        return binary_cross_entropy_with_logits(logits, truth, weights, reduction="sum") + moves[:-1].square().sum() / 2

    minimise(loss, [moves], iterations=100)
    learned = start + moves.detach()[:-1] * spreads
    return learned, moves.detach()[-1] - learned @ centre


def spreads_of(vectors: Tensor, variance: float) -> Tensor:
    """Return the spreads at which weights on `vectors` add about `variance` to a logit, before any label is seen."""
    variances = vectors.var(0)
    return (variance / vectors.shape[1] / (variances + 0.03 * variances.mean())).sqrt()


def where(flags: Tensor | np.ndarray) -> Tensor:
    """Return the positions of the true flags."""
    return torch.as_tensor(flags).nonzero()[:, 0]
