"""An index with the model and the labels that answers are applied to."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from visualgebra.index.contents import Contents
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.labels.single_valued import exclusive_columns
from visualgebra.language.names import normalize_name

if TYPE_CHECKING:
    from visualgebra.algebra import Algebra


@dataclass(frozen=True, eq=False)
class Snapshot:
    """An index, whole or in part, with the `base` model and the labels from before any answer.

    Queries are scored by the `CurrentModel` that is made from it.
    """

    index: Index
    base: Algebra
    labels: Labels | None
    is_saved: bool = False  # the model is one that the user saved, whose own labels may not be at hand
    is_whole: bool = True  # no image of the folder is still to be embedded

    @cached_property
    def contents(self) -> Contents:
        """Finds the images by id and by content."""
        return Contents(self.index)

    @cached_property
    def aligned_labels(self) -> Labels | None:
        """The labels, under the ids of the index."""
        return self.labels and self.labels.align(self.index.ids)[0]

    @cached_property
    def single_valued(self) -> set[str]:
        """The normalised names of the columns in which an image has one value at most."""
        columns = {str(term.column) for term in self.base.vocabulary.terms if term.single_valued}
        if self.labels is not None:
            columns |= exclusive_columns(self.labels.entries, self.labels.single_valued, self.labels.boxes)
        return set(map(normalize_name, columns))
