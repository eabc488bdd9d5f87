"""In which part of a picture a concept was seen."""

from collections.abc import Mapping

import numpy as np

from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.exact import compile_exact
from visualgebra.index.arrays import blocks
from visualgebra.language.expression import Atom
from visualgebra.search.scanning import Scan

Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the upright image
SEEN = 0.25  # the least probability at which a place is given
_REACH = 2.0  # a region belongs to the place while its logit is this near the best one's


def boxes_of(scan: Scan, atoms: Mapping[str, Atom], rows: np.ndarray) -> list[dict[str, Box]]:
    """Return for each row the place of each atom that it may show, by the atom's name."""
    found: list[dict[str, Box]] = [{} for _ in rows]
    for name, atom in atoms.items() if scan.index.regions is not None else ():
        if not atom.concepts or (locator := scan.model.locator(atom)) is None:
            continue
        compiled = compile_exact(atom, scan.model)
        if not any(leaf.reads_regions for leaf in compiled.leaves):
            continue
        for start, part in blocks(rows, 512):
            regions = scan.images(part).run([locator])[0].cpu().numpy()
            for at in np.flatnonzero(sigmoid(scan.logits(compiled, part)) >= SEEN).tolist():
                found[start + at][name] = box_of(regions[at])
    return found


def box_of(logits: np.ndarray) -> Box:
    """Return the box round the best of one image's regions, and those nearly as good that are joined to it.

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
