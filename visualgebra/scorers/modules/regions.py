"""The regions of a batch of images: the objects that a backbone found and a few plain windows, or a grid's cells."""

from functools import cached_property

import torch
from torch import Tensor

from visualgebra.backbones.colours import BINS
from visualgebra.backbones.regions import OBJECTS, WINDOWS
from visualgebra.common.kernels import map_rows
from visualgebra.common.objects import areas, cell_boxes


def region_shapes(width: int, *, objects: bool) -> dict[str, tuple[int, ...]]:
    """Return the shape of each array that describes one image's regions: its `objects`, or else its 7 × 7 cells."""
    if not objects:
        return {"regions": (49, width)}
    count = OBJECTS + WINDOWS
    return {"regions": (count, width), "boxes": (count, 4), "objectness": (count,), "colours": (count, len(BINS))}


class Regions:
    """The vector of each region of some images: images × regions × width. This is the definition of their scores.

    `columns` may hold their `boxes`, `objectness` and `colours`. Without them the regions are the cells of a square
    grid, and a whole image is a grid of one.
    """

    def __init__(self, vectors: Tensor, **columns: Tensor) -> None:
        self.vectors, self.columns = vectors, columns
        self.images, self.count = vectors.shape[:2]
        self.like = vectors.new_zeros(())  # has the precision and the device of what the properties give

    def products(self, weights: Tensor) -> Tensor:
        """Return the dot product of each row of `weights` with each region: weights × images × regions."""
        products = map_rows(lambda rows: weights @ rows.T, self.vectors.flatten(0, 1), weights.dtype, 1)
        return products.unflatten(1, (-1, self.count))

    def largest(self, values: Tensor, count: int) -> Tensor:
        """Return the `count` largest of each image's `values`, in rising order."""
        return values.topk(count, 1).values.flip(1)

    @cached_property
    def boxes(self) -> Tensor:
        """Images × regions × (left, top, right, bottom), as shares of the picture."""
        return self._column("boxes", torch.tensor(cell_boxes(self.count).tolist(), dtype=torch.float64))

    @cached_property
    def objectness(self) -> Tensor:
        """How well each box is expected to overlap an object: images × regions. It is 0 for a window or a cell."""
        return self._column("objectness", torch.zeros(self.count))

    @cached_property
    def colours(self) -> Tensor:
        """The square roots of each box's histogram of colours: images × regions × bins. A cell's are all 0."""
        return self._column("colours", torch.zeros(self.count, len(BINS)))

    @cached_property
    def is_window(self) -> Tensor:
        """1 for each region that outlines no object, and 0 for the others."""
        return (self.objectness == 0).to(self.like.dtype)

    @cached_property
    def sizes(self) -> Tensor:
        """The square root of each object's share of the picture, and 0 for a window or a cell."""
        return areas(self.boxes).clamp_min(1e-6).sqrt() * (1 - self.is_window)

    def _column(self, name: str, of_cells: Tensor) -> Tensor:
        if (column := self.columns.get(name)) is None:
            return of_cells.to(self.like).expand(self.images, *of_cells.shape)
        return column.to(self.like) / 255 if column.dtype == torch.uint8 else column.to(self.like)
