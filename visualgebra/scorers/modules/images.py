"""A batch of images, as the modules of a query read it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from visualgebra.common.kernels import map_rows, view
from visualgebra.index.index import Index
from visualgebra.scorers.modules.packed_regions import PackedRegions
from visualgebra.scorers.modules.part import Part, frozen, identity
from visualgebra.scorers.modules.regions import Regions

Rows = slice | np.ndarray


class Images:
    """The `embeddings` and `regions` of some images, to be scored in the precision `dtype`.

    It remembers what each module gave, so a module that several leaves share runs once.
    """

    def __init__(
        self, embeddings: Tensor, regions: Regions | None, dtype: torch.dtype, index: Index | None = None
    ) -> None:
        self.embeddings, self.dtype = embeddings, dtype
        self.has_regions = regions is not None
        self.regions = regions or Regions(embeddings[:, None])
        self.regions.like = embeddings.new_zeros((), dtype=dtype)
        self.index = index  # that the images come from, if any
        self._expected: dict[Hashable, dict[int, Probe]] = defaultdict(dict)
        self._results: dict[int, tuple[nn.Module, Tensor]] = {}  # the module is kept, so its identity is not reused

    @classmethod
    def of(cls, index: Index, rows: Rows, device: torch.device, dtype: torch.dtype = torch.float32) -> Images:
        """Return some rows of an index, on a device."""
        if isinstance(rows, np.ndarray) and len(rows) and (np.diff(rows) == 1).all():  # then nothing is copied
            rows = slice(rows[0], rows[-1] + 1)
        columns = {name: view(each[rows]) for name, each in index.columns.items()}
        regions = None if index.regions is None else PackedRegions(index.regions[rows], **columns)
        return cls(view(index.embeddings[rows]).to(device), regions, dtype, index)

    def run(self, modules: Sequence[nn.Module], probes: Iterable[Probe] | None = None) -> list[Tensor]:
        """Return what each module gives, with one pass over the images for all of their `probes`."""
        for probe in probes_in(modules) if probes is None else probes:
            if identity(probe) not in self._results:
                self._expected[probe.reads][identity(probe)] = probe
        return [self.result(module) for module in modules]

    def result(self, module: nn.Module) -> Tensor:
        """Return what a module gives for these images. A module calls this for each module inside it."""
        if (key := identity(module)) not in self._results:
            self._results[key] = module, module(self)
        return self._results[key][1]

    def products(self, probe: Probe) -> Tensor:
        """Return a probe's products. All the expected probes that read the same thing are multiplied with it."""
        if (key := identity(probe)) not in self._results:
            together = {key: probe} | self._expected.pop(probe.reads, {})
            vectors = torch.cat([each.vectors for each in together.values()]).to(self.dtype)
            parts = probe.multiply(vectors, self).split([len(each.vectors) for each in together.values()])
            self._results.update(zip(together, zip(together.values(), parts, strict=True), strict=True))
        return self._results[key][1]

    def best(self, values: Tensor, weights: Sequence[float]) -> Tensor:
        """Return a weighted sum of the largest of each image's `values`, which has one for each region."""
        if self.regions.count == 1:
            return values[:, 0]
        return self.regions.largest(values, len(weights)) @ values.new_tensor(weights[::-1])


class Probe(Part):
    """Some `vectors`, whose dot products with each whole image a module needs: vectors × images.

    Reading the images is most of the cost of a scan, so all the probes of a query are multiplied in one pass.
    """

    values_per_vector = 1  # for each image

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.vectors = frozen(vectors)

    @property
    def reads(self) -> Hashable:
        """A key that is the same for all the probes that can share a pass."""
        return type(self).__name__

    def multiply(self, vectors: Tensor, images: Images) -> Tensor:
        """Return the products of any `vectors` with what this probe reads."""
        return map_rows(lambda rows: vectors @ rows.T, images.embeddings, images.dtype, 1)

    def forward(self, images: Images) -> Tensor:
        return images.products(self)


class RegionProbe(Probe):
    """A probe of each region: vectors × images × regions."""

    values_per_vector = 128  # the regions, and the copies that the modules after it make

    def multiply(self, vectors: Tensor, images: Images) -> Tensor:
        return images.regions.products(vectors)


def probes_in(modules: Iterable[nn.Module]) -> list[Probe]:
    """Return the distinct probes inside some modules."""
    seen: set[nn.Module] = set()
    return [each for module in modules for _, each in module.named_modules(seen) if isinstance(each, Probe)]
