"""The regions of a batch of images, as plain vectors."""

from torch import Tensor

from visualgebra.common.kernels import map_rows

COUNT = 49  # of an image that has regions


class Regions:
    """The vector of each region of some images: images × regions × width. This is the definition of their scores.

    A whole image is a grid of one region.
    """

    def __init__(self, vectors: Tensor) -> None:
        self.vectors = vectors
        self.count = vectors.shape[1]

    def products(self, weights: Tensor) -> Tensor:
        """Return the dot product of each row of `weights` with each region: weights × images × regions."""
        products = map_rows(lambda rows: weights @ rows.T, self.vectors.flatten(0, 1), weights.dtype, 1)
        return products.unflatten(1, (-1, self.count))

    def largest(self, values: Tensor, count: int) -> Tensor:
        """Return the `count` largest of each image's `values`, in rising order."""
        return values.topk(count, 1).values.flip(1)
