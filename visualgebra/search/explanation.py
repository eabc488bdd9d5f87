"""How a query was read, and why an image scored as it did."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visualgebra.common.metrics import sigmoid
from visualgebra.common.terminal import printable
from visualgebra.compiler.neural import Hyperplane
from visualgebra.errors import LimitError
from visualgebra.index.index import Index
from visualgebra.language.conditions import without_true
from visualgebra.language.expression import Atom, Expression, all_of
from visualgebra.language.printing import label, shorten
from visualgebra.logic.measures import term_bound
from visualgebra.logic.normal_forms import normal_form
from visualgebra.search.gallery import render
from visualgebra.search.informed import InformedQuery
from visualgebra.search.notes import is_impossible, notes_of
from visualgebra.search.places import Box, places_of
from visualgebra.search.scanning import Scan

_SHOWN_NODES = 200
_LEAST_GIVEN = 0.01  # an operator says nothing of an object that is not there


class ExplainedNode(NamedTuple):
    """A node of the query's tree, in reading order."""

    depth: int
    label: str
    probability: float | None
    remark: str = ""  # "known" where labels or facts settle the node, "missing" where it hangs on a missing fact
    box: Box | None = None  # where it was seen

    def with_logit(self, logit: float) -> ExplainedNode:
        """Return the line with the probability and the remark that a logit stands for."""
        if np.isnan(logit):
            return self._replace(remark="missing")
        return self._replace(probability=float(sigmoid(np.array(logit))), remark="known" if np.isinf(logit) else "")


class Explanation(str):
    """Text for a terminal, which a notebook draws with bars and the image. `Classifier.explain` returns one.

    It has the bound `query`, its `normal_form` (under `neural`, the form that was composed), the `method`, the
    `notes`, and `lines`: each node's depth, label and probability for the `image`.

    >>> [line.label for line in algebra.compile("red AND NOT zipper").explain().lines]
    ['AND', 'red', 'NOT', 'zipper']
    """

    query: str
    normal_form: str
    method: str
    lines: Sequence[ExplainedNode]
    notes: Sequence[str]
    image: str | None
    path: Path | None

    @classmethod
    def of(
        cls,
        query: str,
        normal_form: str,
        method: str,
        lines: Sequence[ExplainedNode],
        notes: Sequence[str],
        image: str | None,
        path: Path | None,
    ) -> Explanation:
        """Lay out `query`, `normal_form`, `method`, `notes` and `lines`, for the id `image` of the file `path`."""
        facts = [("query", query), ("normal form", normal_form), ("method", method)]
        facts += [("note", note) for note in notes] + ([("image", image)] if image else [])
        text = [f"{name + ':':13}{value}" for name, value in facts]
        for line in lines:
            probability = "" if line.probability is None else f"{line.probability:.3f}"
            text.append(f"  {probability.ljust(7 if image else 0)}{'  ' * line.depth}{line.label}")
            if line.remark:
                text[-1] += f"  ({line.remark})"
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
        """Where each concept was seen, as in `Results.boxes`."""
        return {line.label: line.box for line in self.lines if line.box is not None}

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return render("explanation.html", it=self)


def explain(informed: InformedQuery, index: Index | None, image: str | None) -> Explanation:
    """Return a query's tree, with the probability and the place of each node in one `image`, if one is given."""
    nodes: list[tuple[int, Expression]] = []
    stack = [(0, informed.query)]
    while stack and len(nodes) < _SHOWN_NODES:
        depth, node = stack.pop()
        nodes.append((depth, node))
        below = node.parts if isinstance(node, Atom) else node.operands
        stack.extend((depth + 1, child) for child in reversed(below))
    lines, path = [ExplainedNode(depth, without_true(label(node)), None) for depth, node in nodes], None
    if index is not None and image is not None:
        rows = np.array([index.find(image)])
        image, path = index.ids[rows[0]], index.file(index.ids[rows[0]])
        logits = [float(informed.part(node).logits(index, rows)[0]) for _, node in nodes]
        atoms = {label(node): node for _, node in nodes if isinstance(node, Atom)}
        (places,) = places_of(Scan(informed.model, index), atoms, rows, informed.boxed, informed.known)
        lines = list(map(ExplainedNode.with_logit, lines, logits))
        for at, (_, node) in reversed(list(enumerate(nodes))):
            line, own = lines[at], places.get(lines[at].label, [])
            several = enumerate(own if len(own) > 1 else [], 1)
            lines[at : at + 1] = [
                line._replace(box=own[0].box if own else None),
                *_own_value(informed, node, line, index, rows),
                *(
                    ExplainedNode(line.depth + 1, f"{each.thing} #{n}", each.probability, box=each.box)
                    for n, each in several
                ),
            ]
    notes = notes_of(informed)
    if stack:
        notes.append(f"only the first {_SHOWN_NODES} nodes are shown")
    if is_impossible(informed):
        notes.append("the query can never hold")
    query = shorten(informed.query, 2000)
    return Explanation.of(query, _normal_form(informed), informed.method.family, lines, notes, image, path)


def _own_value(
    informed: InformedQuery, node: Expression, line: ExplainedNode, index: Index, rows: np.ndarray
) -> list[ExplainedNode]:
    """Return a line for what an operator on regions adds: the probability of its atom, given that atom's parts."""
    if not (isinstance(node, Atom) and node.parts and informed.model.vocabulary.regions and informed.method.is_exact):
        return []
    if informed.known.is_detected(node):
        return []
    given = float(sigmoid(informed.part(all_of(node.parts)).logits(index, rows))[0])
    if line.remark or line.probability is None or given < _LEAST_GIVEN:
        return []
    text = f"{line.label}, given {' and '.join(map(label, node.parts))}"
    return [ExplainedNode(line.depth + 1, text, min(1.0, line.probability / given))]


def _normal_form(informed: InformedQuery) -> str:
    """Return the form that was composed. Where none was, return the smaller of the CNF and the DNF."""
    query, asked = informed.query, informed.method.form
    if not informed.has_facts and isinstance(compiled := informed.compiled(query), Hyperplane):
        return f"{shorten(compiled.composed, 2000)}  ({f'{asked.upper()}, ' if asked else ''}as composed)"
    try:
        dnf = asked == "dnf" if asked else term_bound(query, positive=True) < term_bound(query, positive=False)
        form = normal_form(query, informed.theory, dnf=dnf)
    except LimitError as error:
        return f"none: {error}"
    return f"{shorten(form, 2000)}  ({'DNF' if dnf else 'CNF'})"
