"""The objects that a query is about, in some pictures."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from visualgebra.errors import VisualgebraError
from visualgebra.index.index import Index
from visualgebra.labels.statements import answer_name
from visualgebra.language.conditions import without_true
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import Atom
from visualgebra.web.api.fields import Key, QueryText, Reply
from visualgebra.web.pictures import NotIndexed, image_of
from visualgebra.web.workbench import Workbench

if TYPE_CHECKING:
    from visualgebra.classifier import Classifier

_LIKELY = 0.4  # the least probability of an object that is not its thing's best
_POSSIBLE, _SEEN = 0.02, 0.25  # the least that counts towards a thing, and the least sum at which its best is shown
_MOST = 20  # objects of one thing in one picture


def found_in(classifier: "Classifier", index: Index, images: list[str]) -> dict[str, list[Reply]]:
    """Return the objects of some images, by id. A thing that labels or answers deny has none.

    A yes about an object says that its `thing` is there. A no denies `all`: that there are as many as were found.
    """
    things: list[Atom] = list(classifier.query.atoms())
    for atom in things:  # the list grows as it is read
        things += atom.parts
    by_title, found = (
        {without_true(atom.title): atom for atom in things if atom.is_thing},
        {image: list[Reply]() for image in images},
    )
    try:
        frame = classifier.objects(index.select(images), min_probability=_POSSIBLE)
    except VisualgebraError:  # there are no regions
        return found
    for (image, title), own in frame[frame["thing"].isin(by_title)].dropna().groupby(["id", "thing"], sort=False):
        thing, rows = by_title[title], np.array([index.find(image)])
        if own["probability"].sum() < _SEEN or classifier.informed.known.truth(thing, index, rows)[0] == 0:
            continue
        own = own.nlargest(min(_MOST, max(1, int((own["probability"] >= _LIKELY).sum()))), "probability")
        names = {
            "thing": answer_name(thing),
            "all": answer_name(Quantity(thing, ">=", len(own)) if len(own) > 1 else thing),
        }
        shared = names | {"label": title, "hue": list(by_title).index(title), "others": len(own) - 1}
        boxes = own[["left", "top", "right", "bottom"]].to_numpy().tolist()
        found[image] += (shared | {"box": box, "p": p} for box, p in zip(boxes, own["probability"], strict=True))
    return found


def objects(bench: Workbench, query: QueryText, keys: Annotated[list[Key], Field(max_length=200)]) -> Reply:
    """Give the objects of a query's things in each of some pictures, by key."""
    with bench.current_model() as model:
        images = {}
        for key in keys:
            with suppress(NotIndexed):
                images[key] = image_of(key, model.snapshot)
        found = found_in(bench.workspace.compile(query, model), model.index, list(dict.fromkeys(images.values())))
    return {key: found[image] for key, image in images.items()}
