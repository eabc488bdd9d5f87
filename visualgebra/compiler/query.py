"""A compiled query: one torch module, which is the definition of its score."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from typing import cast

import torch
from torch import Tensor, nn

from visualgebra.compiler.screening import Clause
from visualgebra.errors import BackboneError
from visualgebra.scorers.modules.formula import CERTAIN, Formula
from visualgebra.scorers.modules.images import Images, Probe
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.regions import Regions, region_shapes


class CompiledQuery(nn.Module):
    """Takes images to a query's logits. Each of the `leaves` scores one variable of the `formula`, which joins them.

    `search`, the app and `to_module` all get their numbers from it. `width` is that of the embeddings.
    """

    unit: Tensor

    def __init__(self, leaves: Sequence[Leaf], formula: Formula, width: int) -> None:
        super().__init__()
        self.leaves: Sequence[Leaf] = cast(Sequence[Leaf], nn.ModuleList(leaves))
        self.formula, self.width = formula, width
        self.necessary: list[Clause] = []  # that the query implies, by which a scan can pass over most images
        self.register_buffer("unit", torch.ones(()), persistent=False)  # has the precision that `.to()` last set

    @property
    def constant(self) -> bool | None:
        """The query's truth, if logic alone settles it."""
        return self.formula.constant

    def forward(self, embeddings: Tensor, regions: Tensor | None = None, **columns: Tensor) -> Tensor:
        """Return a logit for each image, from its `embeddings` (… × width), and any `regions` with their `columns`."""
        return logits_of([self], embeddings, regions, **columns)[..., 0]

    def join(self, logits: Tensor) -> Tensor:
        """Return the query's logit for each image, from the `logits` of its leaves (leaves × images)."""
        if self.constant is None:
            return self.formula(logits)[0]
        return logits.new_full(logits.shape[1:], CERTAIN if self.constant else -CERTAIN)


def logits_of(
    queries: Sequence[CompiledQuery], embeddings: Tensor, regions: Tensor | None, **columns: Tensor
) -> Tensor:
    """Return the logits of some queries of one model (… × queries). A leaf that they share runs once.

    `columns` holds the `boxes`, `objectness` and `colours` of regions that are objects, and none for a grid's cells.
    """
    shape, width, dtype, device = embeddings.shape[:-1], queries[0].width, queries[0].unit.dtype, embeddings.device.type
    if embeddings.shape[-1] != width:
        raise BackboneError(f"wrong width: the query takes embeddings of {width} values, not {embeddings.shape[-1]}")
    rows = embeddings.reshape(-1, width).to(dtype)
    images = Images(rows, None if regions is None else _regions(shape, width, dtype, regions, columns), dtype)
    # A small probability does not survive half precision, so autocast is turned off.
    in_autocast = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    with torch.autocast(device, enabled=False) if in_autocast else nullcontext():
        leaves = [leaf for query in queries for leaf in query.leaves]
        images.run(leaves, probes_of(leaves))
        logits = torch.stack([query.join(read_leaves(query.leaves, images)) for query in queries], 1)
    if any(query.constant is not None for query in queries):  # still a function of the input, for a loss to go back to
        logits = logits + 0 * rows[:, :1]
    return logits.reshape(*shape, len(queries))


def _regions(shape: torch.Size, width: int, dtype: torch.dtype, vectors: Tensor, columns: dict[str, Tensor]) -> Regions:
    """Return the regions of a flat batch, or raise an error that gives the shapes that they must have."""
    given, wanted = {"regions": vectors, **columns}, region_shapes(width, objects=bool(columns))
    for name, sizes in wanted.items():
        if name not in given or given[name].shape != (*shape, *sizes):
            found = tuple(given[name].shape) if name in given else None
            hint = "" if columns else ". Objects come with their boxes=, objectness= and colours="
            raise BackboneError(f"the {name} must have the shape {(*shape, *sizes)}, not {found}{hint}")
    flat = {name: given[name].reshape(-1, *sizes) for name, sizes in wanted.items()}
    return Regions(flat.pop("regions").to(dtype), **flat)


def probes_of(leaves: Sequence[Leaf]) -> list[Probe]:
    """Return the distinct probes of some leaves."""
    return list(dict.fromkeys(probe for leaf in leaves for probe in leaf.probes))


def read_leaves(leaves: Sequence[Leaf], images: Images) -> Tensor:
    """Return the logits of some leaves (leaves × images), from one pass over the images."""
    if not len(leaves):
        return images.embeddings.new_empty((0, images.embeddings.shape[0]), dtype=images.dtype)
    return torch.stack(images.run(leaves, probes_of(leaves)))
