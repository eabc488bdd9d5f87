"""Where in a picture each part of a query was seen."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from visualgebra.errors import QueryError
from visualgebra.index.arrays import blocks
from visualgebra.index.index import Index
from visualgebra.language.conditions import Partner, conditioned, without_true
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import Atom, Thing
from visualgebra.language.relations import Placement
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.instances import MOST
from visualgebra.scorers.modules.objects import Candidates, Exists, ObjectModule
from visualgebra.scorers.relation import pair_probabilities
from visualgebra.search.boxed import BoxedQuery
from visualgebra.search.known import Known
from visualgebra.search.scanning import Scan

if TYPE_CHECKING:
    import pandas as pd

    from visualgebra.search.informed import InformedQuery

Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the upright image
SEEN = 0.25  # the least probability at which a place is given
_OPPOSITES = {"left of": "right of", "right of": "left of", "above": "below", "below": "above"}
_AT_ONCE = 512  # images


class Place(NamedTuple):
    """One object: the `thing` that it is, its `box`, and the `probability` that it is such a thing."""

    thing: str
    box: Box
    probability: float


def things_of(model: Model, atom: Atom) -> list[tuple[Atom, ObjectModule]]:
    """Return what an atom is about, with the module of each: itself, or else the things that it counts or relates."""
    if (taught := model.corrections.get(atom.key)) and taught.trust < 0.5 and not taught.examples.any():
        return []  # its name finds some other thing, and its examples were learned on whole images
    if (own := model.objects(atom) if atom.needs == "model" else None) is not None:
        return [(atom, own)]
    return [each for part in atom.parts for each in things_of(model, part)]


def places_of(
    scan: Scan, atoms: Mapping[str, Atom], rows: np.ndarray, boxed: BoxedQuery | None = None, known: Known | None = None
) -> list[dict[str, list[Place]]]:
    """Return for each row the objects of each atom whose things it may show, by the atom's name.

    A thing has its likeliest object, a count each that it counted, and a relation the pair that fits it best. What the
    detections of a `boxed` query answer has their boxes. Where `known` boxes settle its things, it has all of those.
    """
    found = _predicted_places(scan, atoms, rows, boxed)
    if known is None:
        return found
    for name, atom in atoms.items():
        named = {without_true(each.title): each for each in _things_named(atom)}
        things = {title: known.labelled_objects(each, scan.index, rows) for title, each in named.items()}
        for places, image in zip(found, (scan.index.ids[row] for row in rows.tolist()), strict=True):
            if things and all(image in by_image for by_image in things.values()):
                boxes = ((thing, np.array(box)) for thing, by_image in things.items() for box in by_image[image])
                places[name] = [Place(thing, _box(box), 1.0) for thing, box in boxes if not np.isnan(box).any()]
    return found


def _predicted_places(
    scan: Scan, atoms: Mapping[str, Atom], rows: np.ndarray, boxed: BoxedQuery | None
) -> list[dict[str, list[Place]]]:
    found = [{} for _ in rows] if boxed is None else _detected_places(boxed, scan.index, atoms, rows)
    atoms = {name: atom for name, atom in atoms.items() if boxed is None or boxed.is_predicted(atom)}
    for start, part in blocks(rows, _AT_ONCE) if scan.index.regions is not None else ():
        images = scan.images(part)
        for name, typed in atoms.items():
            atom = typed.canonical() if isinstance(typed, Placement) else typed
            things = things_of(scan.model, atom)
            if not things or not all(
                scan.model.leaf(noun).reads_regions for each, _ in things for noun in each.concepts[-1:]
            ):
                continue
            is_seen = (torch.stack(images.run([Exists(module) for _, module in things])).sigmoid() >= SEEN).all(0)
            chances = [module.of(images).marginal for _, module in things]
            chosen = [each.argmax(1, keepdim=True) for each in chances]
            counts = torch.ones(len(part), dtype=torch.long)
            if isinstance(atom, Quantity):
                chosen = [chances[0].argsort(dim=1, descending=True)]
                counts = _likeliest(things[0][1].of(images), scan.model)
            elif isinstance(atom, Placement) and len(things) == 2:
                pairs = chances[0][:, :, None] * chances[1][:, None] * pair_probabilities(atom.relation, images.regions)
                pairs.diagonal(0, 1, 2).zero_()
                chosen = list(torch.unravel_index(pairs.flatten(1).argmax(1, keepdim=True), pairs.shape[1:]))
            for at in is_seen.nonzero()[:, 0].tolist():
                found[start + at][name] = [
                    Place(without_true(thing.title), _box(images.regions.boxes[at, region]), float(chance[at, region]))
                    for (thing, _), chance, regions in zip(things, chances, chosen, strict=True)
                    for region in regions[at, : int(counts[at])].tolist()
                ]
    return found


def _detected_places(
    boxed: BoxedQuery, index: Index, atoms: Mapping[str, Atom], rows: np.ndarray
) -> list[dict[str, list[Place]]]:
    found: list[dict[str, list[Place]]] = [{} for _ in rows]
    for name, atom in ((name, atom) for name, atom in atoms.items() if boxed.is_detected(atom)):
        things = sought = _things_named(atom)
        if isinstance(atom, Placement):
            sides = (atom.relation, atom.second), (_OPPOSITES[atom.relation], atom.first)
            sought = [conditioned(thing, Partner(*side)).thing("") for thing, side in zip(things, sides, strict=True)]
        for thing, each in zip(things, sought, strict=True):
            last = -1
            for at, probability, box in boxed.objects(each, index, rows, SEEN):
                if (at != last or isinstance(atom, Quantity)) and not np.isnan(box).any():
                    found[at].setdefault(name, []).append(Place(without_true(thing.title), _box(box), probability))
                last = at
    return found


def _things_named(atom: Atom) -> list[Thing]:
    return [each for each in ([atom] if atom.is_thing else atom.parts) if isinstance(each, Thing)]


def boxes_of(
    scan: Scan, atoms: Mapping[str, Atom], rows: np.ndarray, boxed: BoxedQuery | None = None, known: Known | None = None
) -> list[dict[str, Box]]:
    """Return the boxes of those places. An atom's first is under its name, and any others under `name #2` and so on."""
    return [
        {f"{name} #{at}" if at > 1 else name: each.box for name, own in row.items() for at, each in enumerate(own, 1)}
        for row in places_of(scan, atoms, rows, boxed, known)
    ]


def objects_of(scan: Scan, informed: InformedQuery, rows: np.ndarray, least: float) -> pd.DataFrame:
    """Return the objects of a query's things in some `rows` that are at `least` that likely.

    Labelled boxes come first, and replace the others in each image that they settle.
    """
    import pandas as pd

    atoms = informed.query.atoms()
    things = {without_true(thing.title): thing for atom in atoms for thing in _things_named(atom)}
    labelled = {name: informed.known.labelled_objects(thing, scan.index, rows) for name, thing in things.items()}
    found: list[tuple[object, ...]] = [
        (image, name, 1.0, *box) for name, by_image in labelled.items() for image in by_image for box in by_image[image]
    ]
    if not things or any(len(by_image) < len(rows) for by_image in labelled.values()):
        predicted = _predicted_objects(scan, atoms, rows, least, informed.boxed)
        found += (each for each in predicted if each[0] not in labelled.get(str(each[1]), ()))
    return pd.DataFrame(found, columns=["id", "thing", "probability", "left", "top", "right", "bottom"])


def _predicted_objects(
    scan: Scan, atoms: Sequence[Atom], rows: np.ndarray, least: float, boxed: BoxedQuery | None
) -> Iterator[tuple[object, ...]]:
    if boxed is not None:
        named = list(dict.fromkeys(thing for atom in atoms for thing in _things_named(atom)))
        for thing in filter(boxed.is_detected, named):
            for at, probability, corners in boxed.objects(thing, scan.index, rows, least):
                yield scan.index.ids[rows[at]], without_true(thing.title), probability, *corners.tolist()
        if not (atoms := list(filter(boxed.is_predicted, named))):
            return
    if scan.index.regions is None:
        raise QueryError("objects need each image's regions: index the photos with siglip2, and without --no-regions")
    things = {without_true(thing.title): module for atom in atoms for thing, module in things_of(scan.model, atom)}
    names = list(things)
    for _, part in blocks(rows, _AT_ONCE) if things else ():
        images = scan.images(part)
        images.run(list(things.values()))
        chances, order = torch.stack([each.of(images).marginal for each in things.values()], 1).sort(2, descending=True)
        for at, thing, rank in (chances >= least).nonzero().tolist():
            box = _box(images.regions.boxes[at, order[at, thing, rank]])
            yield scan.index.ids[part[at]], names[thing], float(chances[at, thing, rank]), *box


def _likeliest(found: Candidates, model: Model) -> torch.Tensor:
    """Return each image's likeliest number of some objects, if it has any, as a count sees it."""
    number = model.concepts.network(model).count(found.objects, found.missed, found.numbers).argmax(1) + 1
    return number.where(number < MOST, found.objects.probabilities.sum(1).round().long().clamp_min(MOST))


def _box(corners: torch.Tensor | np.ndarray) -> Box:
    left, top, right, bottom = (round(each, 3) for each in corners.tolist())
    return left, top, right, bottom
