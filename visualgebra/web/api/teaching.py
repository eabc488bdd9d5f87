"""Answers, and the questions worth asking."""

from collections import Counter
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from visualgebra.errors import QueryError
from visualgebra.language.names import normalize_name, quote
from visualgebra.web.api.fields import Key, Name, QueryText, Reply
from visualgebra.web.api.queries import concept_named
from visualgebra.web.pictures import NotIndexed, image_of, key_of, named
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.refitting import Taught

QUESTIONS = 10  # between one choice of questions and the next
_FIRST_QUESTIONS = 3  # the same, while a new concept has few examples


def _checked(name: str) -> str:
    name = " ".join(name.split())
    if not normalize_name(name) or not name.isprintable():
        raise QueryError("A concept needs a name.")
    return name


def answer(
    bench: Workbench,
    key: Key,
    concept: Name,
    value: bool | None,
    asked: Literal["grid", "picture", "teach"],
    replaces: int | None = None,
) -> Reply:
    """It waits for the disk and for nothing else. The next search refits the concept."""
    saved, before = bench.log.add(image_of(key, bench.loaded), _checked(concept), value, asked, replaces=replaces)
    return {"row": saved.line, "before": {"row": before and before.line, "value": before and before.value}}


def concept(bench: Workbench, name: Name) -> Reply:
    """How far the teaching of a concept has come."""
    with bench.taught() as taught:
        vocabulary, name = taught.algebra.vocabulary, _checked(name)
    if normalize_name(name) in map(normalize_name, bench.named.queries()):
        raise QueryError(f"{name!r} is a saved query: choose another name.")
    if not vocabulary.is_label(name) and (set(name) & set("=<>≤≥") or vocabulary.facts.knows(name)):
        raise QueryError(f"{name!r} would be read as a fact: choose another name.")
    if len(terms := vocabulary.lookup(name)) > 1:
        raise QueryError(f"{name!r} is ambiguous: write {' or '.join(term.name for term in terms)}")
    if not terms and normalize_name(name) in vocabulary.facts.columns:
        raise QueryError(f"{name!r} is a column of the labels: choose another name.")
    found = concept_named(name, vocabulary)
    values = Counter(_examples(taught, found["name"]).values())
    usable = vocabulary.open_words or any(not term.problem for term in vocabulary.lookup(name))
    return {**found, "query": quote(found["label"]), "yes": values[True], "no": values[False], "usable": usable}


def questions(
    bench: Workbench, query: QueryText, concept: Name, skipped: Annotated[list[tuple[Key, Name]], Field(max_length=500)]
) -> Reply:
    """`concept` is one that was named on the page, or empty."""
    passed = {(key, normalize_name(name)) for key, name in skipped}
    with bench.taught() as taught:
        vocabulary = taught.algebra.vocabulary
        pairs = _first_questions(taught, concept, {key for key, _ in passed}) if concept else []
        if not pairs:
            wanted = taught.algebra.suggest(
                taught.index, bench.workspace.expand(query, taught), labels=taught.labels, k=QUESTIONS + len(passed)
            )
            pairs = list(zip(wanted["id"], wanted["concept"], strict=True))
    fresh = [(image, name) for image, name in pairs if (key_of(image), normalize_name(name)) not in passed]
    return {
        "questions": [named(image) | {"concept": concept_named(name, vocabulary)} for image, name in fresh[:QUESTIONS]]
    }


def _examples(taught: Taught, concept: str) -> dict[str, bool]:
    return {
        image: each.value
        for (image, name), each in taught.answers.items()
        if name == normalize_name(concept) and each.value is not None and image in taught.loaded.rows
    }


def _first_questions(taught: Taught, concept: str, skipped: set[str]) -> list[tuple[str, str]]:
    from visualgebra.search.suggestion import first_questions

    rows = taught.loaded.rows
    examples = {rows[image]: value for image, value in _examples(taught, concept).items()}
    passed = set()
    for key in skipped:
        with suppress(NotIndexed):
            passed.add(rows[image_of(key, taught.loaded)])
    return [
        (taught.index.ids[row], concept) for row in first_questions(taught.index, examples, passed, _FIRST_QUESTIONS)
    ]
