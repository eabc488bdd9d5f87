"""A workspace's settings, which are fixed when it is made."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from visualgebra.language.expression import Query
from visualgebra.logic.rules import Rules


@dataclass(frozen=True)
class Options:
    """Where the images are, and how to embed and fit. Each has the meaning of the command-line option of its name."""

    folder: Path
    index: Path | None = None
    backbone: str | None = None
    regions: bool | None = None
    ignore: Sequence[str] | None = None
    device: str | None = None
    ray: bool | str = False
    ids: Path | None = None
    id_column: str | None = None
    vector_column: str | None = None
    images: Path | None = None
    model: Path | None = None
    detections: Path | None = None
    method: str | None = None
    form: str | None = None
    composer: str = "gated"
    operators: str = "residual"
    adapter: bool | None = None
    pretrained: bool = True
    word_vectors: str | None = None
    antonyms: Path | None = None
    seed: int = 0
    saved_queries: Path | None = None  # --queries
    predicted: bool = False
    progress: bool = False


@dataclass(frozen=True)
class Workload:
    """The `queries`, or the `rules`, that a workspace will be asked, where they are known at the start.

    With `only_those`, nothing else will be asked, so facts and example images need no model.
    """

    queries: Sequence[Query] = ()
    rules: Rules | None = None
    only_those: bool = False
