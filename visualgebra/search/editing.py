"""Finding images like one of an index, but for an attribute, which an operator takes off or puts on."""

import numpy as np
import torch
from torch.nn.functional import normalize

from visualgebra.common.kernels import fill
from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.exact import compile_exact
from visualgebra.compiler.methods import EXACT
from visualgebra.errors import VisualgebraError
from visualgebra.index.copies import Copies
from visualgebra.index.index import Index, blocks
from visualgebra.language.expression import Concept, all_of, signed
from visualgebra.language.names import quote
from visualgebra.scorers.model import Model
from visualgebra.search.finding import results_of
from visualgebra.search.informed import InformedQuery
from visualgebra.search.known import Known
from visualgebra.search.ranking import score_all
from visualgebra.search.results import Results
from visualgebra.search.scanning import Scan

_LIKENESS = 0.2  # the weight of looking like the photo, beside that of showing the edited pair
_CHANGE, _SAME_OBJECT = 3.0, 1.0  # beside those, of the log-probabilities that the edit holds and the object stays


def edit(model: Model, index: Index, image: str, remove: str | None, add: str | None, k: int) -> Results:
    """Return the `k` images nearest to one with an attribute removed, added or swapped."""
    if (whole := model.concepts.whole) is None or whole.pair_classifiers is None:
        raise VisualgebraError("this model has no operators to edit with: fit it on labels with attribute= and object=")
    if remove is None and add is None:
        raise VisualgebraError("an edit needs an attribute to remove, one to add, or both")
    space, layout = whole.pair_classifiers.space.get(), whole.layout
    removed, added = (
        None if name is None else whole.attribute_position(name, model.vocabulary) for name in (remove, add)
    )
    old, new = (None if at is None else layout.names(layout.attributes)[at] for at in (removed, added))
    if removed == added:
        raise VisualgebraError(f"an edit cannot both remove and add {quote(str(old))}")
    scan = Scan(model, index)
    embeddings, row, width = scan.index.embeddings, index.find(image), model.fingerprint.width
    source = model.encoder.features(embeddings[row : row + 1])
    wanted = normalize(space.swap(space.embed(source), removed, added))[0]

    def nearness(block: np.ndarray) -> torch.Tensor:
        features = model.encoder.features(block)
        likeness = normalize(features[:, :width]) @ normalize(source[:, :width])[0]
        return normalize(space.embed(features)) @ wanted + _LIKENESS * likeness

    near = fill(wanted.new_empty(len(embeddings)), (nearness(block) for _, block in blocks(embeddings)))
    change = all_of([signed(Concept(name), sign) for name, sign in ((new, True), (old, False)) if name])
    objects = list(map(Concept, layout.names(layout.objects)))
    target = objects[int(scan.leaves(list(map(model.leaf, objects)), np.array([row])).argmax())]
    logits = score_all(scan, [compile_exact(change, model), compile_exact(target, model)])
    # An inverse operator alone leaves an image nearest to others with the very attribute that it took off.
    scores = near.cpu().numpy() - np.logaddexp(0, -logits) @ [_CHANGE, _SAME_OBJECT]
    ranked = np.lexsort((-scores, logits[:, 0] <= 0))
    others = np.r_[row, ranked[ranked != row]]  # the image itself goes first, so that its copies drop out
    rows = others[Copies.of(index).firsts(others, k + 1)][1:]
    notes = [f"Ranked by likeness to the edited image and by the probability beside it, which is that of {change}."]
    if doubtful := int((logits[rows, 0] <= 0).sum()):
        notes.append(f"Too few images match: the last {doubtful:,} are probably not {change}.")
    informed = InformedQuery(change, model, EXACT, Known.of(model, None))
    return results_of(informed, index, rows, sigmoid(logits[rows, 0]), notes, f"{index.ids[row]}, but {change}")
