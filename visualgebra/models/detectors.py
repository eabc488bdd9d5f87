"""Detectors: a logit for each region of an image, and from the best regions one for the image."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.kernels import view, widening_product
from visualgebra.index.index import Index
from visualgebra.models.region_products import region_products
from visualgebra.models.words import Scale, Word
from visualgebra.storage.checksums import digest

BEST = (0.8, 0.1, 0.1)  # the weights of an image's three best regions
BEST_OF_PHRASE = (0.4, 0.3, 0.2, 0.1)  # one region says less of an attribute than of an object


def of_best(values: Tensor, weights: Sequence[float] = BEST) -> Tensor:
    """From images × regions to images."""
    if values.shape[1] == 1:
        return values[:, 0]
    rising = np.sort(values.numpy(), 1)  # four times as quick as `topk`
    return torch.from_numpy(rising[:, -len(weights) :]) @ values.new_tensor(weights[::-1])


class Correction(NamedTuple):
    """Weights on a region, on the mean of its image's regions and on the whole image; the word's share; a bias."""

    region: Tensor
    mean: Tensor
    whole: Tensor
    slope: Tensor
    bias: Tensor

    @classmethod
    def of(cls, packed: Tensor) -> "Correction":
        """From the one vector that a model stores."""
        region, mean, whole = packed[:-2].chunk(3)
        return cls(region, mean, whole, packed[-2], packed[-1])

    @staticmethod
    def on_region(weights: Tensor, bias: float, *, slope: float = 0.0, contrast: float = 0.0) -> Tensor:
        """The stored vector of a classifier that sees each region alone, less `contrast` times its image's mean."""
        return torch.cat([weights, -contrast * weights, 0 * weights, torch.tensor([slope, (1 - contrast) * bias])])

    @staticmethod
    def after(first: Tensor | None, second: Tensor) -> Tensor:
        """One stored vector that does what `second` does to the logits that `first` gives."""
        return second if first is None else second.index_fill(0, torch.tensor(len(second) - 2), 0) + second[-2] * first


@dataclass(eq=False)
class Detector:
    """A word's evidence, corrected by what labels taught. `scales` are for whole images, and then for regions."""

    word: Word | None = None
    scales: Sequence[Scale | None] = ()
    learned: Tensor | None = None  # a `Correction`, packed

    @cached_property
    def checksum(self) -> str:
        return digest(
            list(self.scales), *(each.numpy() for each in (*(self.word or ()), self.learned) if each is not None)
        )

    @cached_property
    def vectors(self) -> Tensor:
        """Those whose products with the regions it needs: the word's, and then the correction's."""
        own = [] if self.learned is None else [torch.stack(Correction.of(self.learned)[:2])]
        return torch.cat([self.word.vectors, *own] if self.word else own)

    @cached_property
    def whole_vectors(self) -> Tensor:
        """The same for the whole image."""
        own = [] if self.learned is None else [Correction.of(self.learned).whole[None]]
        return torch.cat([self.word.vectors, *own] if self.word else own)

    def logits(self, products: Tensor, whole: Tensor) -> Tensor:
        """Images × regions, from the regions' products with `vectors` and the images' with `whole_vectors`."""
        logits = products.new_zeros(products.shape[:2])
        if self.word is not None:
            scale, cosines = self.scales[products.shape[1] > 1], products[:, :, : len(self.word.vectors)]
            assert scale is not None
            context = scale.mean * cosines.mean(1) + scale.whole * whole[:, : len(self.word.vectors)]
            logits = (scale.region * cosines + (context + self.word.offsets(scale))[:, None]).amax(2)
        if self.learned is None:
            return logits
        learned = Correction.of(self.learned.to(whole))
        context = products[:, :, -1].mean(1) + whole[:, -1] + learned.bias
        return learned.slope * logits + products[:, :, -2] + context[:, None]


def region_logits(
    detectors: Sequence[Detector], index: Index, rows: slice | np.ndarray, dtype: torch.dtype = torch.float32
) -> list[Tensor]:
    """Images × regions for each detector, in one pass. Without regions, the whole image is the only one."""
    images, vectors = view(index.embeddings[rows]), torch.cat([each.vectors for each in detectors]).to(dtype)
    whole = widening_product(torch.cat([each.whole_vectors for each in detectors]).to(dtype))(images)
    if index.regions is None:
        products = widening_product(vectors)(images)[:, None]
    else:
        products = region_products(index.regions[rows], vectors)
    parts = products.split([len(each.vectors) for each in detectors], 2)
    wholes = whole.split([len(each.whole_vectors) for each in detectors], 1)
    return [each.logits(*given) for each, *given in zip(detectors, parts, wholes, strict=True)]


def together(target: Tensor, attributes: Sequence[Tensor]) -> Tensor:
    """From regions' logits to the probability that each region shows the object with all of the attributes.

    An attribute is read from a region together with the neighbours that show the object too.
    """
    shows = target.sigmoid() + 1e-12
    joint = shows.clone()
    for attribute in attributes:
        joint *= (_around(shows * attribute) / _around(shows)).sigmoid()
    return joint


def _around(values: Tensor) -> Tensor:
    side = round(values.shape[1] ** 0.5)
    return torch.nn.functional.avg_pool2d(values.reshape(-1, 1, side, side), 3, 1, 1).flatten(1)


@dataclass(eq=False)
class RegionModel:
    """What a fit on regions learned, by concept key. Each vector is a packed `Correction`."""

    moments: (
        Tensor  # the mean, then the deviation, of a region, of the mean region and of the whole image: 2 × 3 × width
    )
    phrases: Tensor = field(
        default_factory=lambda: torch.tensor([1.0, 0.0])
    )  # the slope and offset of a phrase's logit
    corrections: dict[str, Tensor] = field(default_factory=dict)  # from labels of whole images
    locators: dict[str, Tensor] = field(default_factory=dict)  # from boxes: whether a region lies on such an object

    def to_tensors(self) -> dict[str, Tensor]:
        named = {
            f"{part}.{key}": value for part in ("corrections", "locators") for key, value in vars(self)[part].items()
        }
        return {"moments": self.moments, "phrases": self.phrases, **named}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> "RegionModel":
        def part(prefix: str) -> dict[str, Tensor]:
            return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}

        return cls(tensors["moments"], tensors["phrases"], part("corrections."), part("locators."))
