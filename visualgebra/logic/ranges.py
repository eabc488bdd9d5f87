"""What comparisons of one fact say about each other: `price < 50` implies `price <= 100`."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from visualgebra.language.expression import Atom, Concept
from visualgebra.language.facts import Comparison, Range
from visualgebra.language.names import normalize_name

Ranges = dict[str, Range]  # by the key of each comparison of one fact


def _comparison(atom: Atom, bound: bool) -> Comparison | None:
    """Return the comparison that an atom is, if any. Once bound, a concept that is spelled like one is a label."""
    if isinstance(atom, Comparison):
        return atom
    return Comparison.spelled(atom.name) if type(atom) is Concept and not bound else None


def fact_of(atom: Atom, *, bound: bool) -> tuple[str, str] | None:
    """Return a key that all the comparisons of one fact share, or None for any other atom."""
    comparison = _comparison(atom, bound)
    return None if comparison is None else ("\0fact", normalize_name(comparison.field))


def ranges_by_fact(atoms: Iterable[Atom], *, bound: bool) -> list[Ranges]:
    """Return, for each fact with one value an image, the range of values in which each of its comparisons holds.

    Unbound, `size=8` may be a label beside `size=9`, so it counts only where `size` is compared elsewhere.
    """
    facts: dict[str, dict[str, Comparison]] = defaultdict(dict)
    compared = set()
    for atom in atoms:
        if (comparison := _comparison(atom, bound)) is not None:
            facts[normalize_name(comparison.field)][atom.key] = comparison
            if comparison is atom or comparison.relation != "=":
                compared.add(normalize_name(comparison.field))
    return [ranges for name, each in facts.items() if name in compared and len(ranges := _ranges(name, each)) > 1]


def _ranges(name: str, comparisons: dict[str, Comparison]) -> Ranges:
    kind = next((each.kind for each in comparisons.values() if each.kind), None)
    if kind == "one of":
        return {key: (at, at + 1) for at, key in enumerate(comparisons)}
    if kind in ("any of", "path", "text"):
        return {}
    if kind is None:
        dated = name == "taken" or any(c.range("date") and not c.range("number") for c in comparisons.values())
        kind = "date" if dated else "number"
    return {key: found for key, each in comparisons.items() if (found := each.range(kind))}


def cuts(ranges: Ranges) -> list[float]:
    """Return the places, in order, at which some comparison changes its answer."""
    return sorted({end for ends in ranges.values() for end in ends if math.isfinite(end)})


def cases(ranges: Ranges) -> Iterator[dict[str, bool]]:
    """Yield every way in which the comparisons of one fact can come out."""
    for value in (-math.inf, *cuts(ranges)):
        yield {key: low <= value < high for key, (low, high) in ranges.items()}


def clauses(ranges: Ranges, variables: dict[str, int], spare: int) -> Iterator[list[int]]:
    """Yield clauses that allow just those ways. From `spare` on, a new variable says that a cut has been reached."""
    reached = {cut: spare + at for at, cut in enumerate(cuts(ranges))}
    yield from ([-later, later - 1] for later in range(spare + 1, spare + len(reached)))
    for key, (low, high) in ranges.items():
        sides = [sign * reached[end] for sign, end in ((1, low), (-1, high)) if end in reached]
        yield from ([-variables[key], side] for side in sides)
        yield [variables[key], *(-side for side in sides)]
