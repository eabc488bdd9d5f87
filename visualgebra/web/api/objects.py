"""The objects that a query is about, in some pictures."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from visualgebra.common.objects import ious
from visualgebra.errors import QueryError
from visualgebra.labels.entries import split_object
from visualgebra.labels.statements import answer_name
from visualgebra.language.conditions import Either, without_true
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import Atom, Concept, Phrase
from visualgebra.web.api.fields import Key, QueryText, Reply
from visualgebra.web.pictures import NotIndexed, image_of
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.current_answers import CurrentAnswers

if TYPE_CHECKING:
    from visualgebra.classifier import Classifier

_LIKELY = 0.4  # the least probability of an object that is not its thing's best
_POSSIBLE, _SEEN = 0.02, 0.25  # the least that counts towards a thing, and the least sum at which its best is shown
_MOST = 20  # objects of one thing in one picture
_SAME = 0.5  # the IoU from which an answered box stands in for one that was found
_SIDES = ["left", "top", "right", "bottom"]


def things_in(classifier: "Classifier") -> dict[str, Atom]:
    """Return the things of a query, and those that it counts or relates, by title."""
    things: list[Atom] = list(classifier.query.atoms())
    for atom in things:  # the list grows as it is read
        things += () if atom.is_thing and not isinstance(atom, Either) else atom.parts
    return {without_true(atom.title): atom for atom in things if atom.is_thing}


def learns(classifier: "Classifier", thing: Atom) -> bool:
    """Return whether an answer for one object can teach a thing."""
    is_found = classifier.model.theory.regions and not classifier.informed.known.is_detected(thing)
    return is_found and isinstance(thing, Concept | Phrase)


def found_in(classifier: "Classifier", answers: CurrentAnswers, images: list[str]) -> dict[str, list[Reply]]:
    """Return the objects of some images, by id, with any `answer` for each. A thing that is denied has no others.

    An object that cannot learn, as it was labelled or detected, has the name of the statement that `all` its kind are
    there. A no denies that.
    """
    from visualgebra.search.places import objects_of
    from visualgebra.search.scanning import Scan

    index, things, found = answers.snapshot.index, things_in(classifier), {image: list[Reply]() for image in images}
    row_of = answers.snapshot.contents.rows
    try:
        wanted = np.array([row_of[image] for image in images], np.int64)
        frame = objects_of(Scan(classifier.model, index), classifier.informed, wanted, _POSSIBLE)
    except QueryError:  # there are no regions
        return found

    def add(image: str, title: str, **details: object) -> None:
        named = {"thing": answer_name(things[title]), "label": title, "hue": list(things).index(title)}
        found[image].append(named | details)

    for title, thing in things.items():
        for each in answers.all_about(answer_name(thing))[0]:
            if each.image in found and (box := split_object(each.concept)[1]):
                add(each.image, title, box=box, p=float(bool(each.value)), answer=each.value)
    frame = frame[frame["thing"].isin(things)].dropna()
    boxes, chances = frame[_SIDES].to_numpy(), frame["probability"].to_numpy()
    groups = frame.groupby(["id", "thing"], sort=False).indices
    for (image, title), own in sorted(groups.items(), key=lambda group: group[1][0]):
        thing, rows = things[title], np.array([row_of[image]])
        answered = [each for each in found[image] if each["label"] == title]
        taken = np.reshape([each["box"] for each in answered], (-1, 4))
        own = own[(ious(boxes[own], taken) < _SAME).all(1)]
        least = int(chances[own].sum() >= _SEEN and not answered)
        count = min(_MOST, max(least, int((chances[own] >= _LIKELY).sum())))
        own = own[np.argsort(-chances[own], kind="stable")[:count]]
        if not count or classifier.informed.known.truth(thing, index, rows)[0] == 0:
            continue
        details: Reply = {}
        if not learns(classifier, thing) or (chances[own] == 1).all():
            every = Quantity(thing, ">=", len(own)) if len(own) > 1 else thing
            details = {"all": answer_name(every), "others": len(own) - 1}
        for box, probability in zip(boxes[own].tolist(), chances[own].tolist(), strict=True):
            add(image, title, box=box, p=probability, **details)
    return found


def objects(bench: Workbench, query: QueryText, keys: Annotated[list[Key], Field(max_length=200)]) -> Reply:
    """Give the objects of a query's things in each of some pictures, by key."""
    with bench.current_model() as model:
        images = {}
        for key in keys:
            with suppress(NotIndexed):
                images[key] = image_of(key, model.snapshot)
        found = found_in(bench.workspace.compile(query, model), model.answers, list(dict.fromkeys(images.values())))
    return {key: [each for each in found[image] if each["p"]] for key, image in images.items()}
