"""Where a concept was seen: in which part of a picture, or in no picture at all."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.exact import compile_exact
from visualgebra.compiler.leaves import Leaves
from visualgebra.compiler.program import Batch
from visualgebra.errors import LimitError
from visualgebra.index.arrays import blocks
from visualgebra.index.index import Index
from visualgebra.language.attribute_words import is_attribute_word
from visualgebra.language.expression import Atom, Concept, Expression, all_of
from visualgebra.language.facts import Comparison, Like
from visualgebra.logic.sat import witness
from visualgebra.search.ranking import rank

Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the upright image
SEEN = 0.25  # the least probability at which a place is given
ABSENT = 0.1  # a word that is under this in every image is said to be in none
_MOST_WORDS = 12
_REACH = 2.0  # a region belongs to the place while its logit is this near the best one's


def boxes_of(leaves: Leaves, atoms: Mapping[str, Atom], index: Index, rows: np.ndarray) -> list[dict[str, Box]]:
    """For each row, the place of each atom that it may show, by the atom's name."""
    found: list[dict[str, Box]] = [{} for _ in rows]
    for name, atom in atoms.items() if index.regions is not None else ():
        for start, part in blocks(rows, 512):
            if (regions := leaves.where(atom, index, part)) is not None:
                chances = sigmoid(Batch([compile_exact(atom, leaves)]).logits(index, part)[:, 0])
                for at in np.flatnonzero(chances >= SEEN).tolist():
                    found[start + at][name] = box_of(regions[at])
    return found


def absent_words(leaves: Leaves, query: Expression, index: Index) -> dict[str, float]:
    """The unlabelled objects without which the query cannot hold and which no image shows, with their best chances.

    An attribute alone is left out, as its words rank images far better than they give a probability.
    """
    model = leaves.model
    names = (atom.words[-1] for atom in query.atoms() if not isinstance(atom, Comparison | Like))
    words = [Concept(name) for name in dict.fromkeys(names) if model.row(name) is None and not is_attribute_word(name)]
    if not model.absolute or not len(index) or len(words) > _MOST_WORDS:
        return {}
    best = {word: float(rank(compile_exact(word, leaves), index, 1, None, None)[1][0]) for word in words}
    absent = [word for word in words if best[word] < ABSENT]
    with suppress(LimitError):
        if absent and witness(all_of([query, *(~word for word in absent)]), leaves.theory) is None:
            return {word.name: best[word] for word in absent}
    return {}


def box_of(logits: np.ndarray) -> Box:
    """The box round the best of one image's regions, and round those nearly as good that are joined to it.

    >>> box_of(np.array([[5, 4, -9, -9], [-9, -9, -9, -9], [-9, -9, -9, 4], [-9, -9, -9, -9]]).ravel())
    (0.0, 0.0, 0.5, 0.25)
    """
    from scipy.ndimage import label

    side = round(len(logits) ** 0.5)
    islands = label(logits.reshape(side, side) >= min(logits.max() - _REACH, _REACH))[0]
    rows, columns = np.nonzero(islands == islands.flat[logits.argmax()])
    left, top, right, bottom = (
        int(edge) / side for edge in (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    )
    return left, top, right, bottom
