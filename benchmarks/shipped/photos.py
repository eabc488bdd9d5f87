"""The photos that the shipped weights learn from, and what people said of them. No test photo is among them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from common import photo_index
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot
from torch.nn.utils.rnn import pad_sequence

from shipped.views import choose_views, seen_in, write_views
from visualgebra import Index, Labels
from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.index.regions import unpack
from visualgebra.language.nouns import NOUNS, concept_key
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.regions import Regions
from visualgebra.scorers.solvers.optimise import minimise

BACKBONE = "siglip2"
BOXED = ("scenes", "scenes-more")
_HELD_OUT = 7  # every so many boxed photos are kept from the head, so that the operators see its real mistakes


@dataclass(frozen=True)
class Truth:
    """The boxed photos' files, and their objects, which are padded with the noun -1."""

    paths: list[Path]
    boxes: Tensor  # photos × objects × 4
    nouns: Tensor  # photos × objects: a position in `NOUNS`
    sources: Tensor  # the row of the photo that each is a view of, which for a whole photo is its own

    @classmethod
    def read(cls, data: Path) -> Truth:
        paths, objects = [], []
        for name in BOXED:
            labels = Labels.read(data / name / "labels.json")
            nouns = np.array([NOUNS.index(concept_key(each)) for each in labels.boxes.names])[labels.boxes.classes]
            table = torch.tensor(np.column_stack([labels.boxes.corners, nouns + 1])).float()
            paths += [data / name / "photos" / each for each in labels.ids]
            objects += [table[labels.boxes.rows == row] for row in range(len(labels))]
        padded = pad_sequence(objects, batch_first=True)
        return cls(paths, padded[..., :4], padded[..., 4].long() - 1, torch.arange(len(paths)))

    @cached_property
    def counts(self) -> Tensor:
        """Photos × nouns."""
        return one_hot(self.nouns + 1, len(NOUNS) + 1).sum(1)[:, 1:]

    @property
    def training(self) -> Tensor:
        return where(self.sources % _HELD_OUT > 0)

    @property
    def held_out(self) -> Tensor:
        return where(self.sources % _HELD_OUT == 0)


@dataclass(frozen=True)
class Photos:
    """The boxed photos, and after them the others of remarks/photos."""

    fingerprint: Fingerprint
    truth: Truth
    whole: Tensor  # photos × width
    regions: Tensor  # photos × regions × width
    columns: dict[str, Tensor]  # the regions' boxes, objectness and colours
    colours: pd.DataFrame  # the remarks on these photos, each with its photo's `row`
    relations: pd.DataFrame

    @classmethod
    def read(cls, data: Path, kept: Path | None) -> Photos:
        truth, indexes, ids = Truth.read(data), [], []
        for name in (*BOXED, "remarks"):
            index = photo_index(data / name, BACKBONE, kept)
            boxed = [path.name for path in truth.paths if path.parents[1].name == name]
            indexes.append(index.select(boxed or sorted(set(index.ids) - set(ids))))
            ids += indexes[-1].ids
        return cls(index.fingerprint, truth, *_contents(indexes), *read_remarks(data, ids))

    def with_views(self, kept: Path | None) -> Photos:
        """Return the boxed photos, and after them close views of some of their objects."""
        truth, (rows, views) = self.truth, choose_views(self.truth.boxes, self.truth.nouns)
        with TemporaryDirectory() as scratch:
            paths = list(write_views([truth.paths[row] for row in rows], views, Path(scratch, "views", "photos")))
            whole, regions, columns = _contents([photo_index(Path(scratch, "views"), BACKBONE, kept)])
        seen = *seen_in(views, truth.boxes[rows], truth.nouns[rows]), rows

        def joined(own: Tensor, of_views: Tensor) -> Tensor:
            return torch.cat([own[: len(truth.paths)], of_views])

        return replace(
            self,
            truth=Truth(truth.paths + paths, *map(joined, (truth.boxes, truth.nouns, truth.sources), seen)),
            whole=joined(self.whole, whole),
            regions=joined(self.regions, regions),
            columns={name: joined(each, columns[name]) for name, each in self.columns.items()},
        )

    def images(self, rows: Tensor) -> Images:
        """Return some photos as the modules read them."""
        columns = {name: each[rows] for name, each in self.columns.items()}
        return Images(self.whole[rows], Regions(self.regions[rows], **columns), torch.float32)


def _contents(indexes: Sequence[Index]) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
    """Return the vectors of some indexes' images, those of their regions, and the regions' columns."""
    whole = torch.cat([torch.tensor(index.embeddings).float() for index in indexes])
    records = np.concatenate([index.regions for index in indexes])
    regions = torch.cat([torch.from_numpy(unpack(part)) for part in np.array_split(records, 100)])
    names = indexes[0].columns
    return whole, regions, {name: torch.cat([torch.tensor(each.columns[name]) for each in indexes]) for name in names}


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


def where(flags: Tensor | np.ndarray) -> Tensor:
    """Return the positions of the true flags."""
    return torch.as_tensor(flags).nonzero()[:, 0]
