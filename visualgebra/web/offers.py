"""The other queries that the page offers. Each of them runs, and could find something."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from visualgebra.english.reading import DID_YOU_MEAN, Reading
from visualgebra.errors import VisualgebraError
from visualgebra.index.index import Index
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import And, Atom, Constant, Expression, all_of
from visualgebra.language.facts import Comparison
from visualgebra.web.wording import mistake_in
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.current_model import CurrentModel

if TYPE_CHECKING:
    from visualgebra.search.known import Known

_SUGGESTION = re.compile(rf"({DID_YOU_MEAN}|: ask for (?=count))(.+)")


class Mistake(VisualgebraError):
    """Why a `query` cannot run, with the `span` of its text to mark and the `offers` of others that do run."""

    def __init__(self, error: VisualgebraError, query: str, offers: Sequence[str] = ()) -> None:
        lines = [line for line in str(error).split("\n") if not line.startswith(DID_YOU_MEAN)]
        super().__init__("\n".join(lines))
        self.span, self.offers = getattr(error, "span", None) or mistake_in(query, lines[0]), list(offers)


def offers(reading: Reading, bench: Workbench, model: CurrentModel) -> list[Expression]:
    """Return a query's other likely meanings. One that needs a fact which no photo has is offered without it."""
    others = [_without_absent_facts(reading.query, bench.known(model), model.index), *reading.alternatives]
    return [each for each in dict.fromkeys(others) if each != reading.query and _is_worth_offering(each, bench, model)]


def offers_in(message: str, query: str, bench: Workbench, model: CurrentModel) -> list[str]:
    """Return the queries that an error suggests, if they run. A count that it asks for replaces the query's own."""
    found = []
    for advice, text in _SUGGESTION.findall(message):
        with suppress(VisualgebraError):
            offer = bench.read(text, model).query
            if advice != DID_YOU_MEAN and isinstance(offer, Quantity):
                offer = _with_count(bench.read(query, model).query, offer)
            found += [str(offer)] if _is_worth_offering(offer, bench, model) else []
    return found


def _with_count(query: Expression, count: Quantity) -> Expression:
    counts = (atom for atom in query.atoms() if isinstance(atom, Quantity))
    return query.substitute({atom: count for atom in counts if atom.subject.key == count.subject.key})


def _is_absent(atom: Atom, known: Known, index: Index) -> bool:
    return isinstance(atom, Comparison) and bool(np.isnan(known.truth(atom, index, np.arange(len(index)))).all())


def _without_absent_facts(query: Expression, known: Known, index: Index) -> Expression:
    if not isinstance(query, And):
        return query
    return all_of([part for part in query.operands if not all(_is_absent(atom, known, index) for atom in part.atoms())])


def _is_worth_offering(query: Expression, bench: Workbench, model: CurrentModel) -> bool:
    """A number alone, as in `"2023"`, is nothing that a picture shows."""
    atoms, known = query.atoms(), bench.known(model)
    names = (concept.name for atom in atoms for concept in atom.concepts)
    if isinstance(query, Constant) or any(name.isdigit() and not known.vocabulary.is_label(name) for name in names):
        return False
    try:
        bench.workspace.compile(str(query), model).informed.logits(model.index, np.arange(1))
        return not any(_is_absent(atom, known, model.index) for atom in atoms)
    except VisualgebraError:
        return False
