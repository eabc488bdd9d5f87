"""The settings of the two learned parts: composition modules and attribute operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from torch import nn

from visualgebra.errors import VisualgebraError, require_one_of


@dataclass(frozen=True, kw_only=True)
class Composer:
    """How `neural` joins two weight vectors, and how that is trained.

    Args:
        network: "gated", "mlp", any torch module from two batches of vectors to one, or a function that builds
            such a module from the vectors' length.
        loss: "distil" follows `exact`'s probabilities; "logistic" and "hinge" use the labels.
        steps: of training.
        epochs: passes over the expressions, in place of `steps`.
        learning_rate: Adam's.
        batch: expressions in a step.
        examples: with labels, the positive, and the negative, images for each expression.
        norm_weight: in the loss, of the composed classifier's squared norm.
        weight_decay: Adam's.
        own_or: a second network for OR, in place of De Morgan's law.
        as_written: compose the query as it stands, not its canonical form.
        whiten: show the network vectors whose dot products are covariances of scores.
        calibrate: fit each compiled query's scale and bias to `exact`, on made-up images that the model keeps.
        directions: in which that may also move it: 32 for "gated", else 0, which keeps the ranking.

    >>> other = algebra.fit_composer(index, labels, composer=Composer(network="mlp", steps=2))
    >>> other.compile("red AND boots", method="neural").coef_.shape
    (1, 24)
    """

    network: str | nn.Module | Callable[[int], nn.Module] = "gated"
    loss: str = "distil"
    steps: int = 400
    epochs: int | None = None
    learning_rate: float = 1e-2
    batch: int = 48
    examples: int = 5
    norm_weight: float = 0.0
    weight_decay: float = 0.0
    own_or: bool = False
    as_written: bool = False
    whiten: bool = True
    calibrate: bool = True
    directions: int | None = None

    def __post_init__(self) -> None:
        require_one_of("loss", self.loss, ("distil", "logistic", "hinge"))
        if isinstance(self.network, str) or not callable(self.network):
            require_one_of("network", self.network, ("gated", "mlp"))
        if self.directions is not None and not (isinstance(self.directions, int) and self.directions >= 0):
            raise VisualgebraError(f"directions must be a whole number from 0 up, not {self.directions!r}")

    @classmethod
    def paper(cls, **changes: Any) -> Composer:
        """Neural Algebra of Classifiers as published, but for `changes`. Its weights 10 / 1 / 1e-4 are divided by 10.

        >>> Composer.paper(epochs=5).loss
        'hinge'
        """
        published = cls(
            network="mlp",
            loss="hinge",
            epochs=50,
            learning_rate=1e-3,
            batch=32,
            norm_weight=0.1,
            weight_decay=1e-5,
            as_written=True,
            whiten=False,
            calibrate=False,
        )
        return replace(published, **changes)

    @classmethod
    def of(cls, choice: Any) -> Composer:
        """The settings that `choice` stands for: a name, a network, or settings."""
        if isinstance(choice, Composer):
            return choice
        if callable(choice):
            return cls(network=choice, steps=1500, learning_rate=1e-3)
        named = {"gated": cls(), "mlp": cls(network="mlp", steps=2000, learning_rate=1e-3), "paper": cls.paper()}
        require_one_of("composer", choice, list(named))
        return named[choice]


@dataclass(frozen=True, kw_only=True)
class Operators:
    """How attributes act on objects.

    Args:
        model: "residual" or "paper".
        word_vectors: starts the objects from a GloVe file, from "text" (the `siglip` text tower), or at random.
            With word vectors, an attribute also applies to an object that no label names.
        antonyms: pairs of attributes that undo each other.
        width: of an object's vector.
        share: of a phrase's classifier that is the operator's. Held-out images may raise it, unless it is 0.
            None is 0 until they raise it.
        steps: of the residual model's training.

    `triplet`, `auxiliary`, `inverse`, `commutative` and `antonym` weigh the paper's five losses. The residual model
    has a softmax in place of the first two.

    `margin`, `epochs`, `batch`, `learning_rate`, `operator_learning_rate` and `weight_decay` train the paper's
    model. `relu` follows its image layer and each operator, as in the authors' code, and is not for an `Algebra`.
    """

    model: str = "residual"
    word_vectors: str | Path | None = None
    antonyms: Sequence[tuple[str, str]] = ()
    width: int = 64
    share: float | None = None
    steps: int = 400
    triplet: float = 1.0
    auxiliary: float = 1.0
    inverse: float = 1.0
    commutative: float = 1.0
    antonym: float = 1.0
    relu: bool = False
    margin: float = 0.5
    epochs: int = 100
    batch: int = 512
    learning_rate: float = 1e-4
    operator_learning_rate: float = 1e-5
    weight_decay: float = 5e-5

    def __post_init__(self) -> None:
        require_one_of("operator model", self.model, ("residual", "paper"))

    @classmethod
    def paper(cls, **changes: Any) -> Operators:
        """Attributes as Operators as published, but for `changes`.

        >>> Operators.paper(epochs=5).width
        300
        """
        return replace(cls(model="paper", width=300, share=1.0), **changes)

    @classmethod
    def of(cls, choice: str | Operators) -> Operators:
        """The settings that `choice` stands for: a name, or settings."""
        if isinstance(choice, Operators):
            return choice
        require_one_of("operators", choice, ("residual", "paper"))
        return cls() if choice == "residual" else cls.paper()


def to_json(settings: Composer | Operators) -> dict[str, Any]:
    """Code is never stored: a user's own network is recorded by name, and handed in again on loading."""
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    if callable(network := values.get("network")):
        values["network"] = f"custom:{getattr(network, '__name__', type(network).__name__)}"
    if values.get("word_vectors") not in (None, "text"):
        values["word_vectors"] = str(Path(values["word_vectors"]).resolve())
    return values
