"""Queries as a torch module that stands alone: from embeddings, or from pixels with the backbone inside."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from visualgebra.backbones.backbone import Backbone, BackboneLike
from visualgebra.common.kernels import has_values
from visualgebra.compiler.query import CompiledQuery, logits_of
from visualgebra.errors import DataError, VisualgebraError, require_one_of
from visualgebra.index.loose import read_image
from visualgebra.language.expression import Expression
from visualgebra.scorers.modules.lengths import Lengths
from visualgebra.search.informed import InformedQuery
from visualgebra.search.photos import backbone_of

if TYPE_CHECKING:
    from PIL.Image import Image

_SLACK = 0.5  # resizing overshoots 0 to 1 a little, and so may an optimiser. Bytes and normalised pixels go further
WITHOUT_REGIONS = (
    "search reads each photo's regions, so on embeddings alone this module is another, less accurate classifier: "
    "use to_module(inputs='pixels'), or give it the regions too"
)


class EmbeddingModule(nn.Module):
    """Takes embeddings to the logits of some `queries`. With `several`, the last axis has one for each query."""

    def __init__(self, queries: Sequence[CompiledQuery], lengths: Lengths, *, several: bool) -> None:
        super().__init__()
        self.queries = cast(Sequence[CompiledQuery], nn.ModuleList(queries))
        self.lengths, self.several, self.width = lengths, several, queries[0].width

    def forward(
        self,
        embeddings: Tensor,
        regions: Tensor | None = None,
        boxes: Tensor | None = None,
        objectness: Tensor | None = None,
        colours: Tensor | None = None,
    ) -> Tensor:
        """Return the logits of images, from their `embeddings` (… × width) and any `regions` (… × regions × width).

        Regions that are objects come with the columns of those names in their index. Without, they are 7 × 7 cells.
        """
        columns = {"boxes": boxes, "objectness": objectness, "colours": colours}
        logits = self.unchecked(embeddings, regions, **{k: v for k, v in columns.items() if v is not None})
        self.lengths.check(self.lengths.normalised(embeddings.to(logits.dtype)))
        return logits

    def unchecked(self, embeddings: Tensor, regions: Tensor | None = None, **columns: Tensor) -> Tensor:
        """Return the same, with no look at the embeddings' lengths."""
        dtype = self.queries[0].unit.dtype
        embeddings = self.lengths.normalised(embeddings.to(dtype))
        regions = None if regions is None else self.lengths.normalised(regions.to(dtype))
        logits = logits_of(self.queries, embeddings, regions, **columns)
        return logits if self.several else logits[..., 0]


class PixelModule(nn.Module):
    """Takes photos to logits, through the backbone's `network` and then the `head`, which holds the queries.

    `size` is the width and height of its input, as Pillow's `resize` takes them.
    """

    mixing: Tensor
    black: Tensor

    def __init__(self, backbone: Backbone, head: EmbeddingModule, *, regions: bool) -> None:
        super().__init__()
        network = backbone.network()
        self.network: Any = (backbone.region_network(network) if regions else network).requires_grad_(False)
        self.head, self.reads_regions = head, regions
        self.preprocessing, self.size = backbone.preprocessing, backbone.preprocessing.size
        mixing, black = self.preprocessing.colour_map()
        self.register_buffer("mixing", mixing)
        self.register_buffer("black", black)

    def read(self, photos: Iterable[str | PathLike[str] | Image] | str | PathLike[str] | Image) -> Tensor:
        """Return one or several `photos`, as paths or PIL images, decoded and resized as an index's were."""
        chosen = photos if isinstance(photos, Iterable) and not isinstance(photos, str) else [photos]
        images = [read_image(self.preprocessing, Path(each) if isinstance(each, PathLike) else each) for each in chosen]
        if not images:
            return torch.empty(0, 3, *self.size[::-1])
        mixing, black = self.preprocessing.colour_map()
        normalised = self.preprocessing(torch.from_numpy(np.stack(images)))
        pixels = torch.einsum("oc,nchw->nohw", mixing.inverse(), normalised - black[:, None, None])
        return pixels.clamp(0, 1).contiguous()

    def forward(self, pixels: Tensor) -> Tensor:
        """Return the logits of `pixels`: n × 3 × height × width floats from 0 to 1, in the order red, green, blue."""
        width, height = self.size
        if pixels.shape[1:] != (3, height, width):
            raise DataError(
                f"the pixels must have the shape (n, 3, {height}, {width}), not {tuple(pixels.shape)}: "
                "module.read(photos) gives that"
            )
        pixels = pixels.to(self.black.dtype)
        is_wrong = (pixels - 0.5).abs().flatten(1).amax(1) > 0.5 + _SLACK
        if has_values(pixels) and is_wrong.any():
            raise DataError(
                f"the pixels must be from 0 to 1, not from {pixels.min().item():.3g} to {pixels.max().item():.3g}: "
                "divide bytes by 255, and leave the normalising to the module"
            )
        logits = self.head(**self.embed(pixels))
        # An exported graph cannot raise an error, so it gives NaN.
        return torch.where(is_wrong[:, None] if self.head.several else is_wrong, torch.nan, logits)

    def embed(self, pixels: Tensor) -> dict[str, Tensor]:
        """Return what the head takes for some `pixels`, by name."""
        seen = self.network(nn.functional.conv2d(pixels, self.mixing[:, :, None, None], self.black))
        return seen if self.reads_regions else {"embeddings": seen.flatten(1)}


def require_visible(query: Expression) -> None:
    """Raise an error if a bound query has a fact or an example image, which no module can read."""
    if missing := [atom for atom in query.atoms() if atom.needs != "model"]:
        raise VisualgebraError(f"a module reads pixels or embeddings alone, which do not hold {missing[0]}")


def reads_regions(queries: Sequence[InformedQuery], regions: bool | None) -> bool:
    """Return whether a search reads regions for some queries, on an index that has `regions` or is like the fit's."""
    for each in queries:
        require_visible(each.query)
        if each.boxed is not None:
            raise VisualgebraError(f"a module reads pixels or embeddings alone, and no boxes: {each.query} needs them")
    has_regions = queries[0].model.has_regions if regions is None else regions
    return has_regions and any(leaf.reads_regions for each in queries for leaf in each.compiled(each.query).leaves)


def module_of(
    queries: Sequence[InformedQuery], inputs: str, backbone: BackboneLike | None, regions: bool | None, *, several: bool
) -> EmbeddingModule | PixelModule:
    """Return a frozen copy of some queries of one model, on the CPU. What they share is computed once."""
    require_one_of("inputs", inputs, ("embeddings", "pixels"))
    model, regions = queries[0].model, reads_regions(queries, regions)
    compiled = copy.deepcopy([each.compiled(each.query) for each in queries])
    head = EmbeddingModule(compiled, model.lengths, several=several).cpu().eval()
    if inputs == "embeddings":
        return head
    found = backbone_of(model, backbone)
    if regions and not found.has_regions:
        raise VisualgebraError(f"{found.fingerprint.name} gives no regions, which the query reads: pass regions=False")
    return PixelModule(found, head, regions=regions).eval()
