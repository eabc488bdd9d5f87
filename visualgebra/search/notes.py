"""What a reader of a query's results should know."""

from __future__ import annotations

import shlex
from contextlib import suppress

from visualgebra.compiler.leaves import leaf_of
from visualgebra.compiler.neural import Hyperplane
from visualgebra.errors import LimitError
from visualgebra.language.attribute_words import is_attribute_word
from visualgebra.language.expression import Atom, replace_atoms
from visualgebra.language.names import name_key, quote
from visualgebra.language.printing import shorten
from visualgebra.logic.sat import can_hold
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.search.informed import InformedQuery
from visualgebra.search.ordering import Note


def _variables(informed: InformedQuery) -> list[Atom]:
    """An attribute that stands only in phrases is left out, as each phrase's own leaf speaks for it."""
    variables = replace_atoms(informed.predicted, informed.model.theory.composition).atoms()
    alone = {atom.key for atom in informed.query.atoms()}
    in_phrases = {each.key for each in variables if is_attribute_word(each.key) and each.key not in alone}
    return [variable for variable in variables if variable.needs != "facts" and variable.key not in in_phrases]


def _leaves(informed: InformedQuery) -> list[Leaf]:
    return [leaf_of(informed.model, variable) for variable in _variables(informed)]


def _is_raw(informed: InformedQuery) -> bool:
    compiled = None if informed.has_facts else informed.compiled(informed.query)
    return isinstance(compiled, Hyperplane) and not compiled.is_calibrated


def is_calibrated(informed: InformedQuery) -> bool:
    """Return whether labels have calibrated every part of a query."""
    return not _is_raw(informed) and not any(leaf.uncalibrated or leaf.is_relative for leaf in _leaves(informed))


def notes_of(informed: InformedQuery) -> list[str]:
    """Return the notes on a query that hold for any index: how it was read, and what its probabilities are worth."""
    leaves, model = _leaves(informed), informed.model
    notes = [
        *informed.reading.notes,
        *informed.reading.offers,
        *(informed.boxed.notes() if informed.boxed else ()),
        *dict.fromkeys(leaf.note for leaf in leaves if leaf.note),
    ]
    if names := list(dict.fromkeys(leaf.uncalibrated for leaf in leaves if leaf.uncalibrated)):
        notes.append(f"uncalibrated until there are labels: {shorten(', '.join(names), 80)}")
    if _is_raw(informed):
        notes.append("the probabilities are uncalibrated: the composer was trained with calibrate=False")
    named = {concept.key for atom in informed.predicted.atoms() for concept in atom.concepts}
    for term in (model.learned[key] for key in map(name_key, model.report.get("chance", ())) if key in named):
        advice = f": to look it up instead, pass --facts {shlex.quote(str(term.column))} (facts= in Labels.read)"
        notes.append(
            Note(f"{quote(term.name)} is learned no better than chance, so the images may not show it", advice)
        )
    return notes


def is_impossible(informed: InformedQuery) -> bool:
    """Return whether logic alone says that no image can match."""
    if not informed.has_facts:
        constant = informed.compiled(informed.query).constant
        if informed.method.is_exact or constant is not None:
            return constant is False
    with suppress(LimitError):
        return not can_hold(informed.query, informed.theory)
    return False
