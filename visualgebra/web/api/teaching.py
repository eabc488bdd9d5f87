"""Answers, and the questions worth asking."""

from collections import Counter
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from visualgebra.errors import QueryError
from visualgebra.labels.entries import STATEMENT, is_statement
from visualgebra.labels.statements import answered_query
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.names import normalize_name, quote
from visualgebra.web.api.fields import ConceptName, Key, Name, QueryText, Reply
from visualgebra.web.api.queries import concept_named
from visualgebra.web.pictures import NotIndexed, image_of, named_in
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.current_model import CurrentModel

QUESTIONS = 10  # between one choice of questions and the next
_FIRST_QUESTIONS = 3  # the same, while a new concept has few examples

Question = tuple[str, str]  # an image's id and a concept


def _checked(name: str) -> str:
    if is_statement(name) and name.isprintable():
        answered_query(name)  # which raises an error if it is no query
        return name
    name = " ".join(name.split())
    if not normalize_name(name) or not name.isprintable():
        raise QueryError("A concept needs a name.")
    return name


def usable_name(bench: Workbench, name: str, vocabulary: Vocabulary) -> str:
    """Return a name that was typed for a concept. Raise an error if a query would take it for something else."""
    if is_statement(name.strip()):
        raise QueryError(f"A name cannot start with {STATEMENT!r}: choose another.")
    name = _checked(name)
    if normalize_name(name) in (normalize_name(each.name) for each in bench.named.saved(vocabulary)):
        raise QueryError(f"{name!r} is a saved query: choose another name.")
    if not vocabulary.is_label(name) and (set(name) & set("=<>≤≥") or vocabulary.facts.knows(name)):
        raise QueryError(f"{name!r} would be read as a fact: choose another name.")
    if len(terms := vocabulary.lookup(name)) > 1:
        raise QueryError(f"{name!r} is ambiguous: write {' or '.join(term.name for term in terms)}")
    if not terms and normalize_name(name) in vocabulary.facts.columns:
        raise QueryError(f"{name!r} is a column of the labels: choose another name.")
    return name


def answer(
    bench: Workbench,
    key: Key,
    concept: ConceptName,
    value: bool | None,
    asked: Literal["grid", "picture", "teach", "list", "check"],
    replaces: int | None = None,
) -> Reply:
    """Save an answer, and say whether it `changed` anything. This waits only for the disk: the next search refits."""
    snapshot = bench.snapshot
    saved, before = bench.answers.give(
        snapshot, image_of(key, snapshot), _checked(concept), value, asked, replaces=replaces
    )
    return {
        "row": saved and saved.line,
        "before": {"row": before and before.line, "value": before and before.value},
        "changed": saved is not before,
    }


def concept(bench: Workbench, name: Name) -> Reply:
    """Say how far the teaching of a concept has come."""
    with bench.current_model() as model:
        vocabulary = model.algebra.vocabulary
    found = concept_named(model.answers.name_of(usable_name(bench, name, vocabulary)), vocabulary)
    values = Counter(each.value for each in model.answers.of_concept(found["name"]).values())
    usable = vocabulary.open_words or any(not term.problem for term in vocabulary.lookup(found["name"]))
    return {**found, "query": quote(found["label"]), "yes": values[True], "no": values[False], "usable": usable}


def questions(
    bench: Workbench,
    query: QueryText,
    concept: Name,
    skipped: Annotated[list[tuple[Key, ConceptName]], Field(max_length=500)],
) -> Reply:
    """List the next questions. `concept` is one that was named on the page, or empty.

    No photo of an audit is asked about, as a model that had learned from it would look better there than it is.
    """
    with bench.current_model() as model:
        audited, passed = bench.audits.audited(model.snapshot), set()
        for key, name in skipped:
            with suppress(NotIndexed):
                passed.add((image_of(key, model.snapshot), model.answers.name_of(name)))
        asked = _first_questions(model, concept, audited | {image for image, _ in passed}) if concept else []
        asked = asked or _useful_questions(bench, model, query, audited, passed)
    vocabulary = model.algebra.vocabulary
    return {
        "questions": [
            named_in(model.snapshot, image) | {"concept": concept_named(name, vocabulary)} for image, name in asked
        ]
    }


def _useful_questions(
    bench: Workbench, model: CurrentModel, query: str, audited: set[str], passed: set[Question]
) -> list[Question]:
    expanded = bench.workspace.in_book(query)
    wanted = model.algebra.suggest(
        model.index, expanded, labels=model.labels, k=QUESTIONS + len(passed), exclude=audited
    )
    pairs = zip(wanted["id"], wanted["concept"], strict=True)
    return [(image, name) for image, name in pairs if (image, model.answers.name_of(name)) not in passed][:QUESTIONS]


def _first_questions(model: CurrentModel, concept: str, passed: set[str]) -> list[Question]:
    from visualgebra.search.suggestion import first_questions

    rows = model.snapshot.contents.rows
    examples = {rows[image]: bool(each.value) for image, each in model.answers.of_concept(concept).items()}
    found = first_questions(model.index, examples, {rows[image] for image in passed}, _FIRST_QUESTIONS)
    return [(model.index.ids[row], concept) for row in found]
