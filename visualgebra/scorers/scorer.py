"""What every kind of leaf offers. A model is a list of kinds, and asks them in turn for the leaf of each variable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from visualgebra.errors import StoreError
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Atom, Concept, Phrase
from visualgebra.scorers.lesson import Lesson
from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.settings import Operators

if TYPE_CHECKING:
    from visualgebra.scorers.model import Model


@dataclass(frozen=True)
class FitJob:
    """All that a fit is given. Held-out images only choose settings and calibrate."""

    index: Index
    given: Labels | None = None  # the labels as the user gave them
    labels: Labels | None = None  # those to learn from, under the index's ids
    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # of each image of `labels` in the index
    held_out: np.ndarray | None = None  # positions in `labels`
    operators: Operators = field(default_factory=Operators)
    adapter: bool | None = None
    svm: bool = False
    shipped: dict[str, Tensor] = field(default_factory=dict)  # the pretrained algebra to start from, if any
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    tick: Callable[[], object] = lambda: None  # moves the progress bar on

    @property
    def training(self) -> np.ndarray:
        """The positions in `labels` that are not held out."""
        return np.setdiff1d(np.arange(len(self.rows)), [] if self.held_out is None else self.held_out)

    @cached_property
    def stated(self) -> tuple[Labels | None, np.ndarray]:
        """The labels of the images that have an answer about a statement and are not held out, and their rows."""
        if self.given is None or not self.given.statements:
            return None, self.rows[:0]
        labels, rows, _ = self.given.align(self.index.ids)
        kept = labels.stated()
        kept = kept[~np.isin(rows[kept], self.rows[[] if self.held_out is None else self.held_out])]
        return labels.take(kept), rows[kept]


@dataclass(frozen=True)
class Stored:
    """A model as it was saved: its `manifest`, and its `tensors`, which are on the CPU."""

    manifest: dict[str, Any]
    tensors: dict[str, Tensor]
    device: torch.device
    place: str

    def under(self, prefix: str) -> dict[str, Tensor]:
        """Return the tensors whose names start with `prefix` and a dot, by the rest of their names."""
        return under(self.tensors, prefix)

    def restore(self, prefix: str, module: nn.Module) -> Any:
        """Give `module` the tensors under `prefix`, and return it frozen and on the device."""
        try:
            module.load_state_dict(self.under(prefix), assign=True)
        except RuntimeError as error:
            raise StoreError(f"the weights in {self.place} do not fit this {prefix}: {error}") from None
        return module.requires_grad_(False).eval().to(self.device)


class Kind:
    """A kind of leaf, with all that it has learned. It overrides only what it needs, and is never changed once made.

    A method that returns None passes the question on to the kind before it in the model.
    """

    update_forgets = False  # whether `updated` drops what labels taught a concept, and so must be given them again

    @classmethod
    def fit(cls, model: Model, job: FitJob) -> Model:
        """Return the model with this kind added, or unchanged if the kind does not apply. Earlier kinds are in it."""
        return model.plus(cls())

    def updated(self, before: Model, after: Model, lesson: Lesson) -> Self:
        """Return this kind with some concepts learned again. `after` has the new terms, and earlier kinds updated."""
        return self

    def settings(self) -> dict[str, Any]:
        """Return what to store in a saved model's manifest."""
        return {}

    def tensors(self) -> dict[str, Tensor]:
        """Return what to store in a saved model's weights."""
        return {}

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self | None:
        """Return this kind as it was saved, or None if the saved model had none."""
        return cls()

    def binding(self) -> dict[str, Any]:
        """Return what this kind lets a query name beside the labels, as options of `Vocabulary`."""
        return {}

    def leaf(self, model: Model, variable: Atom) -> Leaf | None:
        """Return the leaf that scores one of the logic's variables."""
        return None

    def linear_leaf(self, model: Model, variable: Atom) -> LinearLeaf | None:
        """Return the nearest that one vector on the whole image comes to that leaf. `neural` composes these."""
        return None

    def locator(self, model: Model, atom: Atom) -> Detector | None:
        """Return the detector that says best where in an image an atom is seen."""
        return None

    def pairs(self, model: Model) -> dict[Phrase, int]:
        """Return the attribute-object pairs that it has operators for, each with the labelled images that showed it."""
        return {}

    def operators_by_name(self, model: Model) -> dict[str, Callable[[], nn.Module]]:
        """Return, for each attribute that it has an operator for, a function that makes a copy to call by hand."""
        return {}

    def companions(self, model: Model, leaves: Sequence[Leaf]) -> Sequence[Leaf]:
        """Return other leaves that a pass over an index for these `leaves` would score at almost no cost."""
        return ()


def is_concept(atom: Atom) -> bool:
    """Return whether an atom is one name, and neither a fact nor an example."""
    return isinstance(atom, Concept) and atom.needs == "model"


def under(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Return the tensors whose names start with `prefix` and a dot, by the rest of their names."""
    start = f"{prefix}."
    return {name.removeprefix(start): value for name, value in tensors.items() if name.startswith(start)}
