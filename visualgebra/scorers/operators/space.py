"""The space of the operators, and the paper's losses on it."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from visualgebra.scorers.settings import Operators


class OperatorSpace(nn.Module):
    """Images, objects and pairs in one space. The last operator is the identity: no attribute at all."""

    starts: Tensor

    def __init__(self, settings: Operators, features: int, attributes: int, starts: Tensor) -> None:
        """`starts` holds the first vector of each object."""
        super().__init__()
        self.settings = settings
        width = settings.width
        self.image = nn.Linear(features, width)
        self.register_buffer("starts", starts.clone())
        self.objects = nn.Parameter(starts.clone())
        self.changes = nn.Parameter(torch.zeros(attributes, width, width))  # from the identity
        self.attribute_head = nn.Linear(width, attributes + 1)
        self.object_head = nn.Linear(width, len(starts))

    def _active(self, vectors: Tensor) -> Tensor:
        return vectors.relu() if self.settings.relu else vectors

    def embed(self, features: Tensor) -> Tensor:
        return self._active(self.image(features))

    def matrices(self) -> Tensor:
        identity = torch.eye(self.settings.width, device=self.changes.device)
        return torch.cat([self.changes + identity, identity[None]])

    def apply_all(self, matrices: Tensor, vectors: Tensor) -> Tensor:
        """Every operator on every vector: operators × vectors × width."""
        return self._active(vectors @ matrices.transpose(1, 2))

    def apply_each(self, matrices: Tensor, attributes: Tensor, vectors: Tensor) -> Tensor:
        """Each vector through its own operator, with one product for each operator and not each vector."""
        order = attributes.argsort(stable=True)
        groups = vectors[order].split(attributes.bincount(minlength=len(matrices)).tolist())
        moved = torch.cat(
            [group @ matrix.T for group, matrix in zip(groups, matrices.unbind(), strict=True) if len(group)]
        )
        return self._active(moved[order.argsort()])

    def pairs(self) -> Tensor:
        return self.apply_all(self.matrices(), self.objects)

    def affinity(self, embedded: Tensor, pairs: Tensor) -> Tensor:
        """Images × pairs, larger where nearer, and linear in the image."""
        if self.settings.model == "paper":
            return 2 * embedded @ pairs.T - pairs.square().sum(1)  # minus the squared distance, but for a constant
        return embedded @ normalize(pairs, dim=1).T

    def classifiers(self, pairs: Tensor) -> Tensor:
        """`affinity` as vectors on the features, ending in their bias."""
        paper = self.settings.model == "paper"
        directions = 2 * pairs if paper else normalize(pairs, dim=1)
        return torch.cat([directions @ self.image.weight, self.affinity(self.image.bias[None], pairs).T], 1)

    def swap(self, embedded: Tensor, remove: int | None, add: int | None) -> Tensor:
        """Take one attribute off images with its inverse operator, and put another on."""
        matrices = self.matrices()
        bare = self._active(torch.linalg.solve(matrices[-1 if remove is None else remove], embedded.T).T)
        return self._active(bare @ matrices[-1 if add is None else add].T)


def _distance(a: Tensor, b: Tensor) -> Tensor:
    return ((a - b).square().sum(-1) + 1e-12).sqrt()


def _triplet(anchor: Tensor, near: Tensor, far: Tensor, margin: float) -> Tensor:
    return (_distance(anchor, near) - _distance(anchor, far) + margin).clamp_min(0).mean()


class Losses:
    """The losses of one batch. The table of pairs, and each inverse, is computed once for all its images.

    `attributes` and `objects` are each image's pair; `others` is another attribute for each image.
    """

    def __init__(
        self, space: OperatorSpace, features: Tensor, attributes: Tensor, objects: Tensor, others: Tensor
    ) -> None:
        self.space, self.attributes, self.objects, self.others = space, attributes, objects, others
        self.embedded = space.embed(features)
        self.matrices = space.matrices()
        self.table = space.apply_all(self.matrices, space.objects).flatten(0, 1)
        self.own = self.pair(attributes, objects)

    def pair(self, attributes: Tensor, objects: Tensor) -> Tensor:
        return self.table.index_select(0, attributes * len(self.space.objects) + objects)

    def _apply(self, attributes: Tensor, vectors: Tensor) -> Tensor:
        return self.space.apply_each(self.matrices, attributes, vectors)

    def triplet(self, wrong_attributes: Tensor, wrong_objects: Tensor) -> Tensor:
        """An image lies nearer to its own pair than to a wrong one."""
        return _triplet(self.embedded, self.own, self.pair(wrong_attributes, wrong_objects), self.space.settings.margin)

    def auxiliary(self) -> Tensor:
        """A pair still shows its attribute and its object."""
        return cross_entropy(self.space.attribute_head(self.own), self.attributes) + cross_entropy(
            self.space.object_head(self.own), self.objects
        )

    def inverse(self) -> Tensor:
        """An image with its attribute swapped lies nearer to the new pair than to the old."""
        bare = self.space.apply_each(torch.linalg.inv(self.matrices), self.attributes, self.embedded)
        vectors = (self._apply(self.others, bare), self.pair(self.others, self.objects), self.own)
        if self.space.settings.model != "paper":  # only directions count there
            vectors = (normalize(vectors[0]), normalize(vectors[1]), normalize(vectors[2]))
        return _triplet(*vectors, self.space.settings.margin)

    def commutative(self) -> Tensor:
        """Two attributes give the same in either order."""
        first = self._apply(self.attributes, self.pair(self.others, self.objects))
        return _distance(first, self._apply(self.others, self.own)).mean()

    def antonym(self, opposites: Tensor) -> Tensor:
        """An attribute's antonym undoes it. `opposites` has one for each image, or -1."""
        listed = opposites >= 0
        if not listed.any():
            return self.own.new_zeros(())
        undone = self._apply(opposites[listed], self.own[listed])
        return _distance(undone, self.space.objects[self.objects[listed]]).mean()

    def softmax(self, seen: Tensor, log_counts: Tensor, own: Tensor) -> Tensor:
        """Among the seen pairs only, and with their frequencies given, so an unseen pair is never pushed away."""
        return cross_entropy(self.space.affinity(self.embedded, self.table[seen]) + log_counts, own)


def opposites_table(antonyms: Sequence[tuple[int, int]], attributes: int) -> Tensor:
    """Attributes × attributes, 1 where the two are antonyms."""
    table = torch.zeros(attributes, attributes)
    for first, second in antonyms:
        table[first, second] = table[second, first] = 1
    return table


def starting_vectors(settings: Operators, words: Tensor | None, objects: int) -> Tensor:
    """Word vectors as they are where the widths agree, else through a fixed random projection."""
    if words is None:
        vectors = torch.randn(objects, settings.width)
    elif words.shape[1] == settings.width:
        vectors = words.cpu()
    else:
        projection = torch.randn(words.shape[1], settings.width, generator=torch.Generator().manual_seed(0))
        vectors = words.cpu() @ projection / settings.width**0.5
    if settings.model == "paper":
        return vectors
    # A large part in common lets a matrix move every object the same way, which carries over to unseen pairs.
    return normalize(vectors, dim=1) + 2 / settings.width**0.5
