"""Ranking the images, a page of them, and all that is known of one."""

import re
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from visualgebra.errors import VisualgebraError
from visualgebra.index.copies import Copies
from visualgebra.index.index import Index
from visualgebra.labels.statements import answer_name
from visualgebra.language.facts import Like
from visualgebra.language.printing import label, shorten
from visualgebra.storage.checksums import digest
from visualgebra.web.api.fields import MAX_PARTS, ConceptNames, Key, Name, Position, QueryText, Reply
from visualgebra.web.api.objects import found_in, learns, things_in
from visualgebra.web.offers import Mistake, offers_in
from visualgebra.web.pictures import image_of, named, named_in, shape_of
from visualgebra.web.rankings import Ranking
from visualgebra.web.wording import for_page
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.current_answers import CurrentAnswers
from visualgebra.workspace.current_model import CurrentModel

if TYPE_CHECKING:
    from visualgebra.search.explanation import ExplainedNode
    from visualgebra.search.informed import InformedQuery

_NUMBERED = re.compile(r" #\d+$")
_OPERATOR = re.compile(r"AND|OR|XOR|NOT|(AT LEAST|AT MOST|EXACTLY) \d+ OF")


def search(bench: Workbench, query: QueryText, keep: Name | None = None) -> Reply:
    """Rank the images, and say how many match at each threshold. `keep` is a ranking that the page still shows.

    The reply's `folder` changes when the folder has, after which an older order may name the wrong pictures.
    """
    bench.rankings.get(keep or "")
    key, folder = digest(query, bench.version), bench.folder
    if (ranking := bench.rankings.get(key)) is None:
        with bench.current_model() as model:
            try:
                ranking = bench.rankings[key] = _rank(bench, query, model)
            except VisualgebraError as error:
                raise Mistake(error, query, offers_in(str(error), query, bench, model)) from None
    reply = {"id": key, "query": query, "total": len(ranking.order), "images": len(ranking.ids), "notes": ranking.notes}
    return reply | {"counts": ranking.counts(), "folder": folder, "why_empty": ranking.why_empty}


def _rank(bench: Workbench, query: str, model: CurrentModel) -> Ranking:
    from visualgebra.search.finding import find

    index = model.index
    images = index.ids, model.snapshot.contents.rows, index.digests, index.folder
    if not query.strip():
        return Ranking("all", *images, np.arange(len(index)), None, model.answers.notes)
    classifier = bench.workspace.compile(query, model)
    found, probabilities = find(classifier.informed, index, precise=False), np.zeros(len(index))
    probabilities[found.rows] = found.probabilities
    offers = classifier.informed.reading.offers  # which the page shows as buttons
    notes = [*(for_page(note) for note in found.notes if note not in offers), *model.notes]
    return Ranking(
        shorten(classifier.query, 500),
        *images,
        found.rows,
        probabilities,
        notes,
        found.why_empty and for_page(found.why_empty),
    )


def _answers_about(image: str, concepts: list[str], current: CurrentAnswers) -> dict[str, bool | None]:
    return {name: answer.value for name in concepts if (answer := current.standing(image, name))}


def page(
    bench: Workbench,
    order: Name,
    scores: Name,
    concepts: ConceptNames,
    start: Position,
    count: Annotated[int, Field(ge=0, le=500)],
) -> Reply:
    """List the images as they stand in the ranking `order`, with their probabilities in the ranking `scores`."""
    placed, scored, current = bench.rankings[order], bench.rankings[scores], bench.current_answers

    def item(row: int) -> Reply:
        image = placed.ids[row]
        known = {"p": scored.probability(image), "answers": _answers_about(image, concepts, current)}
        return named(placed.ids, placed.digests, row) | known | {"shape": shape_of(placed.folder, image)}

    return {"items": list(map(item, placed.order[start : start + count].tolist()))}


def position(bench: Workbench, order: Name, key: Key) -> Reply:
    """Say where a picture stands in a ranking. It has no position if it is ruled out."""
    ranking = bench.rankings[order]
    found = np.flatnonzero(ranking.order == ranking.rows.get(image_of(key, bench.snapshot), -1))
    return {"position": int(found[0]) if len(found) else None}


def _node(line: "ExplainedNode") -> Reply:
    given = line.label.partition(", given ")[2]
    text = f"if it shows {given}" if given else line.label
    node = {"depth": line.depth, "label": text, "p": line.probability, "known": line.remark == "known"}
    return node | {"atom": not _OPERATOR.fullmatch(line.label)}


def _attributes_apart(informed: "InformedQuery", index: Index, image: str) -> "list[ExplainedNode]":
    """Return a line for each word that a query has only inside a phrase, with its own probability for an image."""
    from visualgebra.search.explanation import ExplainedNode

    in_tree, rows = list(informed.query.atoms()), np.array([index.find(image)])
    for atom in in_tree:  # the list grows as it is read
        in_tree += atom.parts
    words = {concept.key: concept for atom in in_tree for concept in atom.concepts}
    for atom in in_tree:
        words.pop(atom.key, None)
    return [
        ExplainedNode(0, label(word), None).with_logit(informed.part(word).logits(index, rows)[0])
        for word in islice(words.values(), MAX_PARTS)
    ]


def picture(bench: Workbench, key: Key, query: QueryText, concepts: ConceptNames) -> Reply:
    """Give one picture's probability and place for each part of the query, its answers and its facts.

    After the query's tree come the nodes that stand `apart` from it: the attributes of its phrases, each on its own.
    A box that is drawn by hand can be answered for as one of the `things`.
    """
    with bench.current_model() as model:
        image = image_of(key, model.snapshot)
        row = model.index.find(image)
        facts = bench.known(model).facts.of_image(model.index, row)
        try:
            classifier = bench.workspace.compile(query, model)
            lines = classifier.explain(model.index, image).lines
        except VisualgebraError:  # there is no query, or its box shows the error
            lines, apart, boxes, things = [], [], [], []
        else:
            apart = _attributes_apart(classifier.informed, model.index, image)
            boxes = found_in(classifier, model.answers, [image])[image]
            teachable = ((title, thing) for title, thing in things_in(classifier).items() if learns(classifier, thing))
            things = [{"thing": answer_name(thing), "label": title} for title, thing in teachable]
    lines = [line for line in lines if not (line.box and _NUMBERED.search(line.label))]  # which the boxes show
    nodes = [*map(_node, lines), *(_node(line) | {"apart": True} for line in apart)]
    return named_in(model.snapshot, image) | {
        "answers": _answers_about(image, concepts, model.answers),
        "facts": [*facts.items(), *(("also at", other) for other in Copies.of(model.index).elsewhere(row))],
        "like": str(Like(image)),
        "nodes": nodes,
        "boxes": boxes,
        "things": things,
    }
