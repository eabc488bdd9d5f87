"""What the scorer of one type of atom offers. A model has one scorer for each type."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import torch
from torch import Tensor, nn

from visualgebra.errors import StoreError
from visualgebra.language.expression import Atom
from visualgebra.scorers.deferred import Deferred
from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.modules.objects import ObjectModule
from visualgebra.scorers.training_data import TrainingData

if TYPE_CHECKING:
    from visualgebra.scorers.model import Model

A = TypeVar("A", bound=Atom)


@dataclass(frozen=True)
class Stored:
    """A model as it was saved: its `manifest`, and its `tensors`, which are on the CPU.

    A cached model comes with the `data` of its fit, from which any part that was deferred can still be trained.
    """

    manifest: dict[str, Any]
    tensors: dict[str, Tensor]
    device: torch.device
    place: str
    data: Deferred[TrainingData] | None = None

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


class Scorer(Generic[A]):
    """Makes the torch modules of one type of `atom`, and holds what was learned for them. It never changes once made.

    Only `module` must be written. A scorer that learns also has `fit`, `tensors` or `settings`, and `load`.
    """

    atom: ClassVar[type[Atom]]
    is_conditional: bool = False  # whether `module` takes it as given that the atom's parts hold

    @classmethod
    def fit(cls, model: Model, data: TrainingData) -> Self:
        """Return the scorer that the data teach. The model has its concepts, for the others to build on."""
        return cls()

    def settings(self) -> dict[str, Any]:
        """Return what to store in a saved model's manifest."""
        return {}

    def tensors(self) -> dict[str, Tensor]:
        """Return what to store in a saved model's weights."""
        return {}

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self:
        """Return the scorer as it was saved."""
        return cls()

    def module(self, model: Model, atom: A) -> Leaf | None:
        """Return the module that gives an atom's logit for each image, or None to have `linear` stand for it."""
        raise NotImplementedError

    def linear(self, model: Model, atom: A) -> LinearLeaf | None:
        """Return one vector on the whole image that scores an atom given its parts. `neural` composes these."""
        return None

    def objects(self, model: Model, atom: A) -> ObjectModule | None:
        """Return the module that finds each object that an atom names, if it names a thing."""
        return None

    def locator(self, model: Model, atom: A) -> Detector | None:
        """Return the detector that says where in an image an atom is seen."""
        return None


def under(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Return the tensors whose names start with `prefix` and a dot, by the rest of their names."""
    start = f"{prefix}."
    return {name.removeprefix(start): value for name, value in tensors.items() if name.startswith(start)}


def prefixed(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Return the tensors with `prefix` and a dot before their names. It undoes `under`."""
    return {f"{prefix}.{name}": value for name, value in tensors.items()}
