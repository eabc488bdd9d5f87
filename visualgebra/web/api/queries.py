"""Reading a query, and saving it under a name."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.attribute_words import is_attribute_word
from visualgebra.language.builders import words_of
from visualgebra.language.expression import Atom, Expression
from visualgebra.language.printing import label, pieces
from visualgebra.web.api.fields import Name, QueryText, Reply
from visualgebra.web.workbench import Workbench

_SHOWN_PIECES = 200


def concept_named(name: str, vocabulary: Vocabulary) -> Reply:
    """Its `name` in the answers file, which holds whatever other labels come, and its `label` on the page."""
    found = vocabulary.lookup(name)
    term = next((term for term in found if term.name == name), found[0] if len(found) == 1 else Term(name))
    attribute = term.role == "attribute" or (term.role is None and is_attribute_word(term.words))
    return {"name": term.qualified, "label": term.name, "attribute": attribute}


def _pieces(query: Expression, vocabulary: Vocabulary) -> Iterator[Reply]:
    for piece in pieces(query):
        if not isinstance(piece, Atom):
            yield {"kind": "operator", "text": (piece if isinstance(piece, str) else label(piece)).strip()}
        elif not piece.concepts:
            yield {"kind": "fact", "text": label(piece)}
        else:
            for word, name in zip(words_of(piece), piece.words, strict=True):
                concept = concept_named(name, vocabulary)
                text = f"(NOT {word.text})" if word.negated else word.text
                yield {"kind": "concept", "text": text, "concept": concept["name"], "label": concept["label"]}


def read(bench: Workbench, query: QueryText) -> Reply:
    """No image is scored and no word embedded, so this can follow the typing."""
    from visualgebra.search.known import Known

    if not query.strip():
        return {"pieces": [], "concepts": [], "notes": [], "alternatives": []}
    with bench.taught() as taught:
        known, vocabulary = Known.of(taught.algebra.model_, taught.labels), taught.algebra.vocabulary
        reading = known.read(bench.workspace.expand(query, taught), taught.index.ids)
    shown = list(islice(_pieces(reading.query, vocabulary), _SHOWN_PIECES + 1))
    shown[_SHOWN_PIECES:] = [{"kind": "operator", "text": "…"}] * (len(shown) > _SHOWN_PIECES)
    concepts = {piece["concept"]: piece["label"] for piece in shown if "concept" in piece}
    return {
        "pieces": shown,
        "concepts": [{"name": a, "label": b} for a, b in concepts.items()],
        "notes": reading.notes,
        "alternatives": list(map(str, reading.alternatives)),
    }


def name(bench: Workbench, name: Name, query: QueryText) -> Reply:
    with bench.taught() as taught:
        bench.named.save(name, query, taught.algebra.vocabulary, partial(taught.algebra.compile, known=taught.labels))
    return {}


def unname(bench: Workbench, name: Name) -> Reply:
    with bench.taught() as taught:
        bench.named.delete(name, taught.algebra.vocabulary)
    return {}
