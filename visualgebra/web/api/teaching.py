"""Answers, and the questions worth asking."""

from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from visualgebra.english.reading import Reading
from visualgebra.errors import QueryError
from visualgebra.labels.entries import STATEMENT, is_statement, one_object, split_object
from visualgebra.labels.statements import answered_query
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import Atom, Concept, Expression, any_of
from visualgebra.language.names import normalize_name, quote
from visualgebra.web.api.fields import Box, ConceptName, Key, Name, QueryText, Reply
from visualgebra.web.api.queries import concept_named
from visualgebra.web.pictures import NotIndexed, image_of, named_in
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.current_model import CurrentModel

if TYPE_CHECKING:
    from visualgebra.workspace.new_concept import NewConcept

QUESTIONS = 10  # between one choice of questions and the next

Question = tuple[str, str]  # an image's id and a concept


def _checked(name: str) -> str:
    if split_object(name)[1]:
        raise QueryError("A box is no part of a name.")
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
    box: Box | None = None,
) -> Reply:
    """Save an answer for a photo or a `box` in it, and say what it `changed` and `replaced`. The next search refits."""
    snapshot, name = bench.snapshot, one_object(_checked(concept), box)
    saved, before, replaced = bench.answers.give(
        snapshot, image_of(key, snapshot), name, value, asked, replaces=replaces
    )
    vocabulary = snapshot.base.vocabulary
    return {
        "row": saved and saved.line,
        "before": {"row": before and before.line, "value": before and before.value},
        "changed": saved is not before,
        "replaced": [concept_named(each.concept, vocabulary) | {"value": each.value} for each in replaced],
    }


def concept(bench: Workbench, name: Name) -> Reply:
    """Say how far the teaching of a concept has come."""
    with bench.current_model() as model:
        vocabulary = model.algebra.vocabulary
    found = concept_named(model.answers.name_of(usable_name(bench, name, vocabulary)), vocabulary)
    values = Counter(each.value for each in model.answers.of_concept(found["name"]).values())
    usable = vocabulary.open_words or any(not term.problem for term in vocabulary.lookup(found["name"]))
    return {**found, "query": quote(found["label"]), "yes": values[True], "no": values[False], "usable": usable}


def _new_concept(model: CurrentModel, name: str) -> "NewConcept":
    from visualgebra.workspace.new_concept import NewConcept

    rows = model.snapshot.contents.rows
    examples = {rows[image]: bool(each.value) for image, each in model.answers.of_concept(name).items()}
    return NewConcept(
        model.snapshot.base, model.index, model.answers.first_name(name) or model.answers.name_of(name), examples
    )


def held_out(bench: Workbench, name: Name) -> Reply:
    """Say how a concept does on its answers when they are held out, and whether that is `good` enough."""
    with bench.current_model() as model:
        counts = _new_concept(model, name).held_out()
    return {} if counts is None else counts._asdict() | {"good": counts.is_good}


def questions(
    bench: Workbench,
    query: QueryText,
    concept: Name,
    skipped: Annotated[list[tuple[Key, ConceptName]], Field(max_length=500)],
    spare_audits: bool = True,
) -> Reply:
    """List the next questions about a query, or about a `concept` that was named on the page, if one is given.

    The photos of an audit are `set_aside`, as a model that had learned from them would look better there than it is.
    """
    with bench.current_model() as model:
        snapshot, passed = model.snapshot, set[Question]()
        for key, name in skipped:
            with suppress(NotIndexed):
                passed.add((image_of(key, snapshot), model.answers.name_of(name)))
        try:
            reading = bench.read(quote(concept) if concept else query, model)
        except QueryError:
            if not concept:
                raise
            reading = Reading(Concept(concept))  # which has too few examples yet
        known = bench.known(model)
        if detected := [atom for atom in reading.query.atoms() if known.is_detected(atom)]:
            reading = _without(detected, reading.query)
        audited = bench.audits.audited(reading.query, known, snapshot) if spare_audits else set()
        left_out = {snapshot.contents.rows[image] for image in audited | {image for image, _ in passed}}
        rows = _new_concept(model, concept).first_questions(left_out) if concept else []
        asked = [(model.index.ids[row], concept) for row in rows] or _useful_questions(model, reading, audited, passed)
    vocabulary = model.algebra.vocabulary
    listed = [named_in(snapshot, image) | {"concept": concept_named(name, vocabulary)} for image, name in asked]
    return {"questions": listed, "set_aside": len(audited)}


def _without(detected: list[Atom], query: Expression) -> Reading:
    """Return a query for any of the parts that can learn. What the detections answer cannot."""
    if not (others := [atom for atom in query.atoms() if atom.concepts and atom not in detected]):
        raise QueryError("Your detections answer this query, and do not learn. A ✓ or ✕ still corrects its own photo.")
    return Reading(any_of(others))


def _useful_questions(model: CurrentModel, query: Reading, audited: set[str], passed: set[Question]) -> list[Question]:
    wanted = model.algebra.suggest(model.index, query, labels=model.labels, k=QUESTIONS + len(passed), exclude=audited)
    pairs = zip(wanted["id"], wanted["concept"], strict=True)
    return [(image, name) for image, name in pairs if (image, model.answers.name_of(name)) not in passed][:QUESTIONS]
