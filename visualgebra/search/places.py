"""In which part of a picture a concept was seen."""

from collections.abc import Mapping

import numpy as np
import torch

from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.exact import compile_exact
from visualgebra.index.arrays import blocks
from visualgebra.language.expression import Atom, all_of
from visualgebra.search.scanning import Scan

Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the upright image
SEEN = 0.25  # the least probability at which a place is given
_REACH = 2.0  # a region belongs to the place while its logit is this near the best one's


def boxes_of(scan: Scan, atoms: Mapping[str, Atom], rows: np.ndarray) -> list[dict[str, Box]]:
    """Return for each row the place of each atom that it may show, by the atom's name.

    A count or a relation has no detector of its own. Its box goes round all the objects that it is about, if they
    are there.
    """
    found: list[dict[str, Box]] = [{} for _ in rows]
    for name, atom in atoms.items() if scan.index.regions is not None else ():
        if not atom.concepts or not (locators := scan.model.locators(atom)):
            continue
        is_one_object = scan.model.locator(atom) is not None
        compiled = compile_exact(atom if is_one_object else all_of(atom.parts), scan.model)
        if not any(leaf.reads_regions for leaf in compiled.leaves):
            continue
        for start, part in blocks(rows, 512):
            maps = torch.stack(scan.images(part).run(locators), 1).cpu().numpy()
            for at in np.flatnonzero(sigmoid(scan.logits(compiled, part)) >= SEEN).tolist():
                found[start + at][name] = box_of(maps[at, 0]) if is_one_object else _round(_seen(maps[at]).max(0))
    return found


def box_of(logits: np.ndarray) -> Box:
    """Return the box round the best of one image's regions, and those nearly as good that are joined to it.

    >>> box_of(np.array([[5, 4, -9, -9], [-9, -9, -9, -9], [-9, -9, -9, 4], [-9, -9, -9, -9]]).ravel())
    (0.0, 0.0, 0.5, 0.25)
    """
    from scipy.ndimage import label

    side = round(len(logits) ** 0.5)
    islands = label(_seen(logits).reshape(side, side))[0].ravel()
    return _round(islands == islands[logits.argmax()])


def _seen(logits: np.ndarray) -> np.ndarray:
    """Flag the regions that are nearly as good as the best, along the last axis."""
    return logits >= np.minimum(logits.max(-1, keepdims=True) - _REACH, _REACH)


def _round(flags: np.ndarray) -> Box:
    """Return the box round the flagged regions of one image."""
    side = round(len(flags) ** 0.5)
    rows, columns = np.nonzero(flags.reshape(side, side))
    left, top, right, bottom = (
        int(edge) / side for edge in (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    )
    return left, top, right, bottom
