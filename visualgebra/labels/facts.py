"""Facts: columns of a label file that are looked up, and never learned."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from visualgebra.errors import DataError, QueryError
from visualgebra.index.file_facts import matching_paths
from visualgebra.labels.entries import ConceptLabels, reduce_known
from visualgebra.labels.quantities import QUANTITY_KINDS, Quantities
from visualgebra.labels.spelling import spelling_key
from visualgebra.language.fact_names import FactName
from visualgebra.language.facts import Comparison
from visualgebra.language.names import normalize_name
from visualgebra.language.numbers import same_unit

Values = list[tuple[str, ...]]  # what each distinct cell of a column of categories, tags or yes and no says


@dataclass(frozen=True, eq=False)
class Fact:
    """One column. It has a part for each file that speaks of it, and `codes` counts through their cells."""

    name: str
    parts: tuple[Quantities | Values, ...]
    codes: np.ndarray  # for each image; -1 where the fact is missing
    learned: bool = False  # a few distinct numbers, which are concepts as well

    @cached_property
    def _quantities(self) -> list[Quantities]:
        return [part for part in self.parts if isinstance(part, Quantities)]

    @cached_property
    def _values(self) -> Values:
        return [cell for part in self.parts if not isinstance(part, Quantities) for cell in part]

    @cached_property
    def _ranges(self) -> np.ndarray:
        """Where each image's quantity starts, and where it ends. One more image, which has none, comes last."""
        by_cell = np.concatenate([*(part.read.ranges for part in self._quantities), [[np.nan, np.nan]]])
        return by_cell[np.append(self.codes, -1)].T.copy()

    @cached_property
    def described(self) -> FactName:
        if self._quantities:
            return FactName(self.name, QUANTITY_KINDS[self._quantities[0].kind][0], learned=self.learned)
        values = {spelling_key(value): value for cell in reversed(self._values) for value in cell}
        kind = "any of" if any(len(cell) > 1 for cell in self._values) else "one of"
        return FactName(self.name, "yesno" if set(values) <= {"yes", "no"} else kind, sorted(values.values()))

    def truth(self, comparison: Comparison, rows: np.ndarray | None = None) -> np.ndarray:
        """Return 1, 0 or NaN for each image, or for some `rows`. The row -1 is an image that the labels lack."""
        chosen = slice(-1) if rows is None else rows
        if self._quantities:
            self._require_one_unit()
            for part in self._quantities:
                part.require_same_scale(comparison)
            return compare(np.stack([each[chosen] for each in self._ranges]).T, comparison)
        wanted = spelling_key(comparison.value)
        by_cell = np.array([wanted in map(spelling_key, cell) for cell in self._values], np.float32)
        return np.append(by_cell, np.float32("nan"))[np.append(self.codes, -1)[chosen]]

    def _require_one_unit(self) -> None:
        units = sorted({part.read.unit for part in self._quantities} - {""})
        if not all(same_unit(*pair) for pair in combinations(units, 2)):
            raise DataError(f"the label files give {self.name!r} in {' and '.join(units)}: use one unit")

    def text(self, row: int) -> str | None:
        """Return an image's cell, as its file has it."""
        code = int(self.codes[row])
        for part in self.parts if code >= 0 else ():
            cells = part.texts if isinstance(part, Quantities) else part
            if code < len(cells):
                return cell if isinstance(cell := cells[code], str) else ", ".join(cell)
            code -= len(cells)
        return None

    def take(self, rows: np.ndarray) -> Fact:
        return replace(self, codes=self.codes[rows])


def compare(ranges: np.ndarray, comparison: Comparison) -> np.ndarray:
    """Return 1, 0 or NaN for each range. A month of which only some days pass is as unknown as an empty cell."""
    bounds = comparison.range(str(comparison.kind))
    assert bounds is not None, "binding refuses a value that is not of the fact's kind"
    (low, high), (start, end) = bounds, ranges.T
    inside, outside = (low <= start) & (end <= high), (end <= low) | (start >= high)
    truth = inside.astype(np.float32)
    truth[~(inside | outside)] = np.nan
    return truth


def as_fact(entries: Sequence[ConceptLabels]) -> Fact:
    """Turn the concepts of one column into a fact."""
    if entries[0].value is None:
        return Fact(entries[0].column, ([("no",), ("yes",)],), np.nan_to_num(entries[0].truth(), nan=-1).astype(int))
    values: dict[int, tuple[str, ...]] = defaultdict(tuple)
    for entry in entries:
        for row in entry.positives.tolist():
            values[row] += (str(entry.value),)
    cells = {cell: code for code, cell in enumerate(dict.fromkeys([(), *values.values()]))}
    codes = np.where(reduce_known(np.logical_and, entries, entries[0].known), 0, -1)
    codes[list(values)] = [cells[cell] for cell in values.values()]
    return Fact(entries[0].column, (list(cells),), codes)


def truth_of_fact(comparison: Comparison, facts: Sequence[Fact], ids: list[str]) -> np.ndarray:
    """Return 1, 0 or NaN for each id, from a label file alone."""
    for fact in facts:
        if normalize_name(fact.name) == normalize_name(comparison.field):
            return fact.truth(comparison)
    if comparison.kind == "path":
        return matching_paths(comparison.value, ids).astype(np.float32)
    raise QueryError(f"the labels say nothing of {comparison}")


def merge_facts(earlier: Sequence[Fact], later: Sequence[Fact], rows: np.ndarray, size: int) -> list[Fact]:
    """Return the facts of `size` images. `later` speaks of those at `rows`, and wins where its cell is not empty."""
    padded = (replace(fact, codes=np.append(fact.codes, np.full(size - len(fact.codes), -1))) for fact in earlier)
    merged = {normalize_name(fact.name): fact for fact in padded}
    for new in later:
        old = merged.get(normalize_name(new.name), replace(new, parts=(), codes=np.full(size, -1, np.int32)))
        kinds = [fact.described.kind for fact in (old, new)]
        if old.parts and kinds[0] != kinds[1] and {"number", "date"} & set(kinds):
            raise DataError(f"the label files disagree on what {new.name!r} holds: say which with --facts NAME:KIND")
        before = sum(len(part.texts if isinstance(part, Quantities) else part) for part in old.parts)
        codes, given = old.codes.copy(), new.codes >= 0
        codes[rows[given]] = new.codes[given] + before
        merged[normalize_name(new.name)] = Fact(old.name, old.parts + new.parts, codes, old.learned and new.learned)
    return list(merged.values())
