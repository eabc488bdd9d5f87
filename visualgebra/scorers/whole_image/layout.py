"""Which row of the whole-image classifiers stands for what."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from visualgebra.errors import DataError
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.names import name_key

MAX_LABELS = 500_000_000  # concepts × images; a quarter of that with phrases, which need more memory


class Layout:
    """A row for each concept that could be learned, and then one for "other" in each single-valued column.

    Where answers have since added concepts to the `terms`, `keys` says which have a row.
    """

    def __init__(self, terms: Sequence[Term], keys: Iterable[str] | None = None) -> None:
        learned = {name_key(term.name): term for term in terms if not term.problem}
        self.terms = [learned[key] for key in (learned if keys is None else keys)]
        self.rows = {name_key(term.name): row for row, term in enumerate(self.terms)}
        columns = defaultdict(list)
        for row, term in enumerate(self.terms):
            if term.single_valued:
                columns[str(term.column)].append(row)
        self.groups = {name: [*rows, len(self.terms) + at] for at, (name, rows) in enumerate(columns.items())}
        self.size = len(self.terms) + len(self.groups)
        self.attributes = [row for row, term in enumerate(self.terms) if term.role == "attribute"]
        self.objects = [row for row, term in enumerate(self.terms) if term.role == "object"]
        # Where every image has just one attribute, the phrases of an object share out its probability.
        attributes = [term for term in terms if term.role == "attribute"]
        self.one_attribute = (
            len({term.column for term in attributes}) == 1
            and all(term.single_valued for term in attributes)
            and sum(term.positives for term in attributes if not term.problem)
            >= 0.99 * (attributes[0].positives + attributes[0].negatives)
            and len(self.attributes) > 1
        )

    @property
    def has_phrases(self) -> bool:
        """Whether there are both attributes and objects."""
        return bool(self.attributes and self.objects)

    def names(self, rows: Sequence[int]) -> list[str]:
        """Return the names of the concepts in some rows."""
        return [self.terms[row].name for row in rows]

    def row(self, name: str) -> int | None:
        """Return the row of a concept, or None if it has none."""
        return self.rows.get(name_key(name))

    def find_attribute(self, name: str, vocabulary: Vocabulary) -> int | None:
        """Return the position among the attributes of the one that `name` stands for, or None."""
        names = self.names(self.attributes)
        return next((names.index(term.name) for term in vocabulary.lookup(name) if term.name in names), None)


def targets_of(labels: Labels, terms: Sequence[Term], layout: Layout) -> Tensor:
    """Return what each classifier should say of each image: images × the layout's rows, in half precision."""
    cells = len(labels) * layout.size
    if cells > (limit := MAX_LABELS // (4 if layout.has_phrases else 1)):
        raise DataError(
            f"{len(layout.terms):,} concepts on {len(labels):,} images is past the limit of {limit:,} concepts × "
            "images in one fit: read fewer columns (--columns), or label fewer images"
        )
    targets = np.empty((layout.size, len(labels)), np.float16)
    for row, entry in enumerate(entry for entry, term in zip(labels.entries, terms, strict=True) if not term.problem):
        targets[row] = entry.targets()
    columns = torch.from_numpy(targets)
    for *rows, other in layout.groups.values():
        shown, unknown = torch.zeros(2, len(labels), dtype=torch.bool)
        for row in rows:
            shown |= columns[row] == 1
            unknown |= columns[row].isnan()
        columns[other] = torch.where(shown, 0, torch.where(unknown, torch.nan, 1))
    return columns.T.contiguous()
