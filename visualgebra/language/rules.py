"""Named queries that build on each other, read from a file of `name: query` lines."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from visualgebra.errors import QueryError
from visualgebra.language.builders import phrase
from visualgebra.language.expression import Atom, Expression, Query, all_of, as_expression, atom_of
from visualgebra.language.fold import fold
from visualgebra.language.names import normalize_name
from visualgebra.textfiles import read_lines

T = TypeVar("T")
Rules = str | Path | Mapping[str, Query]


def _substitute(expression: Expression, named: Mapping[str, Expression]) -> Expression:
    def visit(node: Expression, below: list[Expression]) -> Expression:
        if not isinstance(node, Atom):
            return node.with_operands(below)
        for start in range(len(node.words)):  # the longest name that ends the phrase
            if (rule := named.get(normalize_name(" ".join(node.words[start:])))) is not None:
                try:
                    return phrase([atom_of(node.words[:start]), rule]) if start else rule
                except QueryError:  # no object to apply an attribute to
                    return all_of([atom_of(node.words[:start]), rule])
        return node

    return fold(expression, visit)


def compile_rules(rules: Rules, compile: Callable[[Query], T]) -> dict[str, T]:
    """Each rule through `compile`, in order. One error lists every rule that fails, with its place."""
    problems: list[str] = []
    entries: list[tuple[str, str, Query]] = []
    if isinstance(rules, Mapping):
        entries = [(f"the tag {name!r}", str(name), query) for name, query in rules.items()]
    else:
        for number, line in read_lines(Path(rules)):
            if not line.startswith("#"):
                parts = re.fullmatch(r"([^:]+):(?!:)\s*(.*)", line)
                entries.append(
                    (f"{rules}, line {number}", parts[1].strip() if parts else "", parts[2] if parts else line)
                )
    named: dict[str, Expression] = {}
    compiled: dict[str, T] = {}
    for place, name, query in entries:
        try:
            if not name:
                raise QueryError("expected 'name: query'")
            if normalize_name(name) in {"id", *named}:
                raise QueryError(f"the name {name!r} is already taken")
            written = as_expression(query)
            expression = _substitute(written, named)
            compiled[name] = compile(query if expression == written else expression)
            named[normalize_name(name)] = expression
        except QueryError as error:
            problems.append(f"{place}: {error}")
            # Rules that build on this one are checked for their own mistakes, not blamed for this one.
            named.setdefault(normalize_name(name), as_expression("TRUE"))
    if problems or not entries:
        count = (
            f"{len(problems)} of the {len(entries)} queries cannot run:\n" if entries else "there are no queries to tag"
        )
        raise QueryError(count + "\n".join(problems))
    return compiled
