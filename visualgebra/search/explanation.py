"""How a query was read, and why an image scored as it did."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visualgebra.common.metrics import sigmoid
from visualgebra.common.terminal import printable
from visualgebra.search.gallery import render
from visualgebra.search.places import Box


class Line(NamedTuple):
    """A node of the query's tree, in reading order."""

    depth: int
    label: str
    probability: float | None
    remark: str = ""  # "known" where labels or facts settle the node, "missing" where it hangs on a missing fact
    box: Box | None = None  # where it was seen

    def with_logit(self, logit: float) -> Line:
        if np.isnan(logit):
            return self._replace(remark="missing")
        return self._replace(probability=float(sigmoid(np.array(logit))), remark="known" if np.isinf(logit) else "")


class Explanation(str):
    """Text for a terminal, which a notebook draws with bars and the image. `Classifier.explain` returns one.

    It has the bound `query`, its `normal_form` (under `neural`, the form that was folded), the `method`, the
    `notes`, and `lines`: each node's depth, label and probability for the `image`.

    >>> [line.label for line in algebra.compile("red AND NOT zipper").explain().lines]
    ['AND', 'red', 'NOT', 'zipper']
    """

    query: str
    normal_form: str
    method: str
    lines: Sequence[Line]
    notes: Sequence[str]
    image: str | None
    path: Path | None

    @classmethod
    def of(
        cls,
        query: str,
        normal_form: str,
        method: str,
        lines: Sequence[Line],
        notes: Sequence[str],
        image: str | None,
        path: Path | None,
    ) -> Explanation:
        """The text of `query`, `normal_form`, `method`, `notes` and `lines`, for the id `image` of the file `path`.

        >>> Explanation.of("red", "red", "exact", [Line(0, "red", 0.9)], [], "a.jpg", None).splitlines()[-1]
        '  0.900  red'
        """
        facts = [("query", query), ("normal form", normal_form), ("method", method)]
        facts += [("note", note) for note in notes] + ([("image", image)] if image else [])
        text = [f"{name + ':':13}{value}" for name, value in facts]
        for line in lines:
            probability = " " * 7 * bool(image) if line.probability is None else f"{line.probability:.3f}  "
            text.append(f"  {probability}{'  ' * line.depth}{line.label}{f'  ({line.remark})' * bool(line.remark)}")
            if line.box is not None:
                text[-1] += "  (seen {:.0%} to {:.0%} across, {:.0%} to {:.0%} down)".format(
                    *line.box[::2], *line.box[1::2]
                )
        explanation = cls("\n".join(map(printable, text)))
        vars(explanation).update(
            query=query, normal_form=normal_form, method=method, lines=lines, notes=notes, image=image, path=path
        )
        return explanation

    @property
    def boxes(self) -> dict[str, Box]:
        """Where each concept was seen, as in `Results.boxes`.

        >>> algebra.compile("boots").explain(index, "0-00000.jpg").boxes
        {}
        """
        return {line.label: line.box for line in self.lines if line.box is not None}

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return render("explanation.html", it=self)
