"""Reading a query, and saving it under a name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from visualgebra.errors import QueryError, VisualgebraError
from visualgebra.labels.entries import STATEMENT, is_statement, split_object
from visualgebra.labels.statements import answer_name
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.attribute_words import is_attribute_word
from visualgebra.language.expression import Atom, Expression
from visualgebra.language.facts import Like
from visualgebra.language.names import normalize_name, quote
from visualgebra.language.printing import label, pieces, shorten
from visualgebra.logic.book import Line
from visualgebra.logic.lint import FAULTS, findings
from visualgebra.web.api.fields import MAX_PARTS, MAX_QUERY, Key, Name, QueryText, Reply, Share
from visualgebra.web.offers import Mistake, offers, offers_in
from visualgebra.web.pictures import named_in
from visualgebra.web.wording import FINDINGS, for_page
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.snapshot import Snapshot

_MOST_FINDINGS = 3  # beside one saved query


def concept_named(name: str, vocabulary: Vocabulary) -> Reply:
    """Return the `name` in the answers file of a concept or a statement, and its `label` on the page.

    A concept's name has its column in it, so that it holds whatever other labels come.
    """
    thing, box = split_object(name)
    if box:
        return (whole := concept_named(thing, vocabulary)) | {"label": f"{whole['label']} in one box"}
    if is_statement(name):
        return {"name": name, "label": name[len(STATEMENT) :].strip(), "attribute": False, "statement": True}
    found = vocabulary.lookup(name)
    term = next((term for term in found if term.name == name), found[0] if len(found) == 1 else Term(name))
    attribute = term.role == "attribute" or (term.role is None and is_attribute_word(term.words))
    return {"name": term.qualified, "label": term.name, "attribute": attribute, "statement": False}


def _part(part: Expression, vocabulary: Vocabulary) -> Reply:
    """Return a part of a query as the page answers for it. Its `text` is that of its line in an explanation."""
    named = concept_named(answer_name(part), vocabulary)
    return named | {"text": label(part), "label": shorten(part.title if isinstance(part, Atom) else part)}


def _pieces(query: Expression, vocabulary: Vocabulary) -> Iterator[Reply]:
    for piece in pieces(query):
        if not isinstance(piece, Atom):
            yield {"kind": "operator", "text": (piece if isinstance(piece, str) else label(piece)).strip()}
        elif not piece.concepts:
            yield {"kind": "fact", "text": label(piece)}
        else:
            part = _part(piece, vocabulary)
            yield {"kind": "concept", "text": part["label"], "concept": part["name"], "label": part["label"]}


def _parts(query: Expression, vocabulary: Vocabulary) -> list[Reply]:
    """Return all that can be answered of a query: the whole, then its atoms, then what those are made of."""
    atoms = [atom for atom in query.atoms() if atom.concepts][:MAX_PARTS]
    found = {}
    if atoms and not isinstance(query, Atom) and len(shorten(query, MAX_QUERY)) < MAX_QUERY // 2:
        found[""] = _part(query, vocabulary) | {"whole": True}
    for atom in atoms:  # the list grows as it is read
        if len(found) < MAX_PARTS and (part := _part(atom, vocabulary))["name"] not in found:
            found[part["name"]] = part
            atoms += [*atom.parts, *atom.concepts]
    return list(found.values())


def examples_in(atoms: Iterable[Atom], snapshot: Snapshot) -> list[Reply]:
    """Return the example images that are in the folder, each with its `box` and the `texts` that stand for it."""
    return [
        named_in(snapshot, atom.image) | {"box": atom.box, "texts": [atom.text, atom.title]}
        for atom in atoms
        if isinstance(atom, Like) and atom.image in snapshot.contents.rows
    ]


def read(bench: Workbench, query: QueryText) -> Reply:
    """Say how a query is read. No image is scored and no word embedded, so this can follow the typing."""
    if not query.strip():
        return {"pieces": [], "parts": [], "concepts": [], "notes": [], "alternatives": [], "examples": []}
    with bench.current_model() as model:
        vocabulary, known = model.algebra.vocabulary, bench.known(model)
        try:
            reading = bench.read(query, model)
            known.vocabulary.facts.require(reading.query)
            alternatives = offers(reading, bench, model)
        except VisualgebraError as error:
            raise Mistake(error, query, offers_in(str(error), query, bench, model)) from None
    shown = list(islice(_pieces(reading.query, vocabulary), MAX_PARTS + 1))
    if len(shown) > MAX_PARTS:
        shown[-1] = {"kind": "operator", "text": "…"}
    concepts = dict.fromkeys(concept.name for atom in reading.query.atoms() for concept in atom.concepts)
    return {
        "pieces": shown,
        "parts": _parts(reading.query, vocabulary),
        "concepts": [concept_named(name, vocabulary) for name in islice(concepts, MAX_PARTS)],
        "notes": list(map(for_page, reading.notes)),
        "alternatives": list(map(str, alternatives)),
        "examples": examples_in(reading.query.atoms(), model.snapshot),
    }


def described(saved: Line) -> Reply:
    """Return a saved query as the page holds it."""
    fields = {name: getattr(saved, name) for name in ("line", "name", "query", "threshold", "problem")}
    return fields | {"typed": quote(saved.name), "assumption": saved.is_assumption}


def _findings(bench: Workbench, vocabulary: Vocabulary) -> dict[str, list[Reply]]:
    """Return each rule's findings in plain words, its faults first."""
    found = defaultdict(list)
    with suppress(QueryError):  # assumptions that clash, as every search says
        for each in sorted(
            findings(bench.named.rules().against(vocabulary)), key=lambda each: each.finding not in FAULTS
        ):
            text = FINDINGS[each.finding].format(**each._asdict())
            found[each.rule].append({"text": text, "fault": each.finding in FAULTS})
    return found


def saved(bench: Workbench) -> Reply:
    """List the saved queries, each with the reason if it cannot run, and with what checking the book `found`."""
    with bench.current_model() as model:
        known, listed, found = bench.known(model), [], _findings(bench, model.algebra.vocabulary)
        for each in bench.named.saved(model.algebra.vocabulary):
            listed.append(described(each) | {"found": found.get(each.name, [])[:_MOST_FINDINGS]})
            try:
                if each.written_out is not None and not each.is_assumption:
                    known.read(each.written_out)
            except QueryError as error:
                listed[-1]["problem"] = for_page(str(error))
    return {"named": listed}


def saved_as(bench: Workbench, query: str) -> list[Line]:
    """Return the saved query that a text names, or else those that are read just as it is."""
    with bench.current_model() as model:
        saved = [each for each in bench.named.saved(model.algebra.vocabulary) if not each.problem]
        if named := [each for each in saved if each.key == normalize_name(query.strip('"'))]:
            return named
        bound, same = bench.read(query, model).query, []
        for each in (each for each in saved if not each.is_assumption):
            with suppress(QueryError):
                same += [each] if bench.read(quote(each.name), model).query == bound else []
    return same


def name(
    bench: Workbench, name: Name, query: QueryText, threshold: Share | None = None, replaces: Key | None = None
) -> Reply:
    """Save a query with its threshold. `replaces` is the line of a saved one that is being edited."""
    with bench.current_model() as model:
        vocabulary = model.algebra.vocabulary
        check = partial(model.algebra.compile, known=model.labels, detections=bench.workspace.detections)
        return {"warning": bench.named.save(name, query, vocabulary, check, threshold=threshold, replaces=replaces)}


def restore_query(bench: Workbench, line: Key, threshold: Share | None = None, replaces: Key | None = None) -> Reply:
    """Put back a saved query's `line`, after it was deleted or became the line `replaces`."""
    with bench.current_model() as model:
        bench.named.restore(line, threshold, model.algebra.vocabulary, replaces)
    return {}


def unname(bench: Workbench, name: Name, line: Key | None = None) -> Reply:
    """Delete the query of a name. One that has no name, or shares it, is told by its `line`."""
    with bench.current_model() as model:
        vocabulary = model.algebra.vocabulary
        for each in bench.named.saved(vocabulary):
            if each.name == name and line in (None, each.line):
                bench.named.delete(each.line, vocabulary)
                break
    return {}
