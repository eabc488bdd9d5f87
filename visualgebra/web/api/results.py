"""Ranking the images, a page of them, and all that is known of one."""

import math
import re
from typing import Annotated

import numpy as np
from pydantic import Field

from visualgebra.errors import QueryError
from visualgebra.language.facts import Like
from visualgebra.language.names import normalize_name
from visualgebra.language.printing import shorten
from visualgebra.storage.checksums import digest
from visualgebra.web.api.fields import Key, Name, Names, Position, QueryText, Reply
from visualgebra.web.pictures import image_of, named
from visualgebra.web.rankings import STEPS, Ranking
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.answer_log import Answers
from visualgebra.workspace.refitting import Taught

_OPERATOR = re.compile(r"AND|OR|XOR|NOT|(AT LEAST|AT MOST|EXACTLY) \d+ OF")
_CLOSEST = 40  # images to show where none matches


def search(bench: Workbench, query: QueryText, keep: Name | None = None) -> Reply:
    """`keep` is a ranking that the page still shows."""
    bench.rankings.get(keep or "")
    key = digest(query, bench.version)
    if (ranking := bench.rankings.get(key)) is None:
        with bench.taught() as taught:
            ranking = bench.rankings[key] = _rank(bench, query, taught)
    reply = {"id": key, "query": query, "total": len(ranking.order), "images": len(ranking.ids), "notes": ranking.notes}
    if ranking.probabilities is not None and len(ranking.order):
        best = ranking.probabilities[ranking.order[:_CLOSEST]]
        reply |= {"best": best[0], "closest": math.floor(STEPS * best[-1]) / STEPS}
    return reply | {"counts": ranking.counts()}


def _rank(bench: Workbench, query: str, taught: Taught) -> Ranking:
    from visualgebra.search.finding import find
    from visualgebra.search.notes import Note

    index, rows = taught.index, taught.loaded.rows
    if not query.strip():
        return Ranking("all", index.ids, rows, index.folder, np.arange(len(index)), None, [])
    classifier = bench.workspace.compile(query, taught)
    found, probabilities = find(classifier.informed, index, precise=False), np.zeros(len(index))
    probabilities[found.rows] = found.probabilities
    offers = classifier.informed.reading.offers  # which the page shows as buttons
    notes = [note.plain if isinstance(note, Note) else note for note in found.notes if note not in offers]
    notes += [
        f"{name!r} stays as the saved model learned it. To refit it with your answers, give its labels with --labels"
        for name in sorted(taught.kept)
    ]
    return Ranking(shorten(classifier.query, 500), index.ids, rows, index.folder, found.rows, probabilities, notes)


def _answers_about(image: str, concepts: list[str], answers: Answers) -> dict[str, bool]:
    found = ((name, answers.get((image, normalize_name(name)))) for name in concepts)
    return {name: answer.value for name, answer in found if answer and answer.value is not None}


def page(
    bench: Workbench,
    order: Name,
    scores: Name,
    concepts: Names,
    start: Position,
    count: Annotated[int, Field(ge=0, le=500)],
) -> Reply:
    """The images as they stand in the ranking `order`, with their probabilities in the ranking `scores`."""
    placed, scored, answers = bench.rankings[order], bench.rankings[scores], bench.log.latest()
    images = (placed.ids[row] for row in placed.order[start : start + count].tolist())
    return {
        "items": [
            named(image) | {"p": scored.probability(image), "answers": _answers_about(image, concepts, answers)}
            for image in images
        ]
    }


def picture(bench: Workbench, key: Key, query: QueryText, concepts: Names) -> Reply:
    with bench.taught() as taught:
        image = image_of(key, taught.loaded)
        try:
            classifier = bench.workspace.compile(query, taught)
            lines = classifier.explain(taught.index, image).lines
        except QueryError:  # there is no query, or its box shows the error
            classifier, lines = bench.workspace.compile("TRUE", taught), []
        facts = classifier.facts_of(taught.index, image)
    nodes = [
        {"depth": line.depth, "label": line.label, "p": line.probability, "known": line.remark == "known"}
        | {"atom": not _OPERATOR.fullmatch(line.label)}
        for line in lines
    ]
    boxes = {line.label: {"label": line.label, "box": line.box, "p": line.probability} for line in lines if line.box}
    return named(image) | {
        "answers": _answers_about(image, concepts, taught.answers),
        "facts": list(facts.items()),
        "like": str(Like(image)),
        "nodes": nodes,
        "boxes": list(boxes.values()),
    }
