"""The images that a search found. It needs no torch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from visualgebra.common.terminal import format_table, printable
from visualgebra.index.copies import Copies
from visualgebra.index.files import FileVersions, image_file
from visualgebra.index.index import Index
from visualgebra.language.expression import Atom, Expression
from visualgebra.search.copying import copy_files
from visualgebra.search.gallery import Card, Section, render_gallery, write_gallery

if TYPE_CHECKING:
    import pandas as pd

    from visualgebra.search.places import Box

MAX_CARDS = 1000
_NOTEBOOK_CARDS = 60
_SHOWN_CONCEPTS = 12
_MOST_PARTS = 200

Details = Callable[[int], dict[str, np.ndarray]]


def _first(columns: dict[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
    return {name: column[:count] for name, column in columns.items()}


def _head(boxes: list[dict[str, Box]], count: int) -> list[dict[str, Box]]:
    return boxes[:count]


class Results:
    """The `ids` and `probabilities` that were found, best first, with `notes`. `Classifier.search` makes one.

    `copies` has for each image the other ids at which the very same file lies. In a notebook it shows as a gallery.
    """

    def __init__(
        self,
        title: str,
        ids: list[str],
        probabilities: np.ndarray,
        *,
        folder: Path | None,
        notes: Sequence[str],
        details: Details,
        known: Details | None = None,
        boxes: Callable[[int], list[dict[str, Box]]] | None = None,
        versions: FileVersions | None = None,
        copies: list[list[str]] | None = None,
    ) -> None:
        """`details` gives each concept's probabilities for the first so many images, and `known` 1, 0 or NaN."""
        self.title, self.ids, self.probabilities, self.notes = title, ids, probabilities, list(notes)
        self._folder, self._details, self._known = folder, details, known or partial(_first, {})
        self._versions = versions or FileVersions()
        self.copies = copies or [[] for _ in ids]
        self._boxes = boxes or partial(_head, [{} for _ in ids])

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds each concept's probabilities, and neither the model nor the index."""
        columns = {name: partial(_first, getattr(self, name)(len(self))) for name in ("_details", "_known")}
        return vars(self) | columns | {"_boxes": partial(_head, self.boxes)}

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[tuple[str, float]]:
        return zip(self.ids, self.probabilities.tolist(), strict=True)

    def __repr__(self) -> str:
        rows = list(zip(self.ids[:10], self.probabilities[:10].tolist(), strict=True))
        return f"{len(self):,} results for {printable(self.title)}\n{format_table(['id', 'probability'], rows)}"

    def _given(self, limit: int) -> list[dict[str, bool]]:
        given: list[dict[str, bool]] = [{} for _ in self.ids[:limit]]
        for name, truth in self._known(limit).items():
            for at in np.flatnonzero(~np.isnan(truth)).tolist():
                given[at][name] = bool(truth[at])
        return given

    @cached_property
    def known(self) -> list[dict[str, bool]]:
        """For each image, the parts of the query that labels or facts gave, each with its truth.

        >>> algebra.compile("boots AND NOT zipper").search(index, known=labels).known[0]
        {'boots': True, 'zipper': False}
        """
        return self._given(len(self))

    @cached_property
    def boxes(self) -> list[dict[str, Box]]:
        """For each image, where each part of the query was seen: left, top, right and bottom, as shares of the image.

        A box is given only on an index with regions, for a thing with a probability of 0.25 or more. The further
        objects of a count or a relation are under its name with ` #2`, ` #3` and so on.

        >>> algebra.compile("red car").search(photos).boxes[0]  # doctest: +SKIP
        {'red car': (0.14, 0.43, 0.57, 0.86)}
        """
        return self._boxes(len(self))

    def to_frame(self, *, details: bool = False) -> pd.DataFrame:
        """Return a table of `id` and `probability`. With `details`, also each part's probability, and those `known`.

        >>> algebra.compile("boots AND zipper").search(index).to_frame(details=True).columns.tolist()
        ['id', 'probability', 'boots', 'zipper', 'known']
        """
        import pandas as pd

        columns = {"id": pd.Series(self.ids, dtype=object), "probability": self.probabilities}
        if details:
            for name, column in self._details(len(self)).items():
                columns[f"{name} (concept)" if name in ("id", "probability", "known", "boxes", "copies") else name] = (
                    column
                )
            columns["known"] = pd.Series(self.known, dtype=object)
            if any(self.boxes):
                columns["boxes"] = pd.Series(self.boxes, dtype=object)
            if any(self.copies):
                columns["copies"] = pd.Series(self.copies, dtype=object)
        return pd.DataFrame(columns)

    def section(self, limit: int = MAX_CARDS) -> Section:
        """Return the record that a gallery is drawn from, with a card for each of the first `limit` images."""
        details, given = dict(list(self._details(limit).items())[:_SHOWN_CONCEPTS]), self._given(limit)
        boxes = self._boxes(limit)
        cards = [
            Card(
                name,
                image_file(self._folder, name),
                float(self.probabilities[at]),
                {key: float(p[at]) for key, p in details.items()} | dict(list(given[at].items())[:_SHOWN_CONCEPTS]),
                known=list(given[at]),
                boxes={
                    name: box for name, box in boxes[at].items() if name.split(" #")[0] in details or name in details
                },
                copies=self.copies[at],
            )
            for at, name in enumerate(self.ids[:limit])
        ]
        cut = [f"The first {limit:,} of {len(self):,} results."] if len(self) > limit else []
        return Section(self.title, cards, [*self.notes, *cut])

    def to_html(self, path: str | Path) -> None:
        """Write to `path` a gallery that needs no other file: thumbnails, the query's probability and each concept's.

        It replaces an earlier gallery, and no other file.
        """
        write_gallery(Path(path), [self.section()])

    def copy_to(self, folder: str | Path, *, link: bool = False) -> Path:
        """Copy the files that were found, each to the subfolder that it came from. Nothing is overwritten.

        A file that has changed since it was embedded, or is now ignored, is left out with a warning.

        Args:
            folder: where to put them. If it holds another file under one of their names, none is copied.
            link: make symbolic links in place of copies.

        Returns:
            The path of the manifest, a CSV file in `folder` with each id, its probability and the query.
        """
        return copy_files(self._folder, self, self._versions, self.title, Path(folder), link=link)

    def _repr_html_(self) -> str:
        return render_gallery([self.section(_NOTEBOOK_CARDS)], page=False)


def results_at(
    index: Index,
    rows: np.ndarray,
    probabilities: np.ndarray,
    title: str,
    notes: Sequence[str],
    details: Details,
    known: Details,
    boxes: Callable[[int], list[dict[str, Box]]] | None = None,
) -> Results:
    """Return `Results` for some rows of an index, with their copies and the versions of their files."""
    return Results(
        title,
        [index.ids[row] for row in rows.tolist()],
        probabilities,
        folder=index.folder,
        notes=notes,
        details=details,
        known=known,
        boxes=boxes,
        versions=FileVersions(index.stamps, index.digests).select(rows),
        copies=list(map(Copies.of(index).elsewhere, rows.tolist())),
    )


def shown_parts(query: Expression) -> dict[str, Atom]:
    """Return the parts of a query that its results have details of, by their titles."""
    return {atom.title: atom for atom in query.atoms()[:_MOST_PARTS]}
