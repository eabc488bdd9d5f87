"""Comparing two rule books by what their rules mean."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from visualgebra.language.expression import Expression, replace_atoms
from visualgebra.language.printing import shorten
from visualgebra.logic.assumptions import Assumptions, widening
from visualgebra.logic.book import ASSUME, Book
from visualgebra.logic.examples import shortest_example
from visualgebra.logic.sat import can_hold
from visualgebra.logic.theory import theory_of

_SEARCH = 200  # questions for each example. In random books, more found none that was shorter


class Change(NamedTuple):
    rule: str
    change: str
    example: str | None = None


def changes(old: Book, new: Book) -> list[Change]:
    """Return how the rules of a `new` book differ from the `old`: in its order, and then those that it has lost."""
    shared = [name for name in new.rules if name in old.rules]
    before, after = (dict(zip(shared, book.bound([*map(book.meaning, shared)]), strict=True)) for book in (old, new))
    kinds = {
        key: [each for each in things if each in old.assumptions.kinds.get(key, ())]
        for key, things in new.assumptions.kinds.items()
    }
    is_redefined = not old.assumptions.kinds == kinds == new.assumptions.kinds
    common, theory = replace(new.assumptions, kinds=kinds), theory_of(new.lexicon)
    found = list(_assumed(old, new))
    for name, line in new.rules.items():
        if name not in old.rules:
            found.append(Change(line.name, "added"))
            continue
        first, second = before[name], after[name]
        if is_redefined:  # each book's own kinds are written out, as the logic has only those that they share
            first, second = _with_kinds(first, old.assumptions), _with_kinds(second, new.assumptions)
        if first != second:
            under = theory.under(common, [first, second])
            gained, lost = (shortest_example(query, under, _SEARCH) for query in (~first & second, first & ~second))
            if examples := [each for each in (gained, lost) if each is not None]:
                change = "changed" if len(examples) == 2 else "narrower" if gained is None else "wider"
                found.append(Change(line.name, change, str(min(examples, key=lambda each: len(each.shown)))))
    return found + [Change(line.name, "removed") for name, line in old.rules.items() if name not in new.rules]


def _with_kinds(query: Expression, assumptions: Assumptions) -> Expression:
    return replace_atoms(query, widening(assumptions.kinds_among([query])))


def _assumed(old: Book, new: Book) -> Iterator[Change]:
    """Yield each book's assumptions about photos that do not follow from the other's."""
    for change, own, other in (("added", new, old), ("removed", old, new)):
        for query in _not_following(own.assumptions.holding, other):
            yield Change(ASSUME, change, shorten(query))


def _not_following(queries: Sequence[Expression], book: Book) -> list[Expression]:
    theory, stated = theory_of(book.lexicon), set(book.assumptions.holding)
    others = (query for query in queries if query not in stated)
    return [query for query in others if can_hold(~query, theory.under(book.assumptions, [query]))]
