"""The operators that are written in terms of AND, OR, XOR and NOT, and finding them among the words of a text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from lark import Token

from visualgebra.errors import QueryError
from visualgebra.language.expression import And, Expression, Not, Or, Xor

# The type of each token that joins two queries, and how an error names it.
BINARY = {f"_{name}": name for name in ("AND", "OR", "XOR", "NAND", "NOR", "XNOR", "IMPLIES", "IFF")}
_WORDS = frozenset(["NAND", "NOR", "XNOR", "IMPLIES", "IFF"])
_OPERAND_ENDS = ("WORD", "QUOTED", "CONSTANT", "COMPARISON", "QUANTITY", "CONDITION", "_CLOSE")
_NEGATING = frozenset(["neither", "no", "without"])
_GLUED = re.compile(r"""([^"“„]+?)(<->|->|[→↔])(.*)""", re.DOTALL)


def implication(*operands: Expression) -> Expression:
    """Return `a -> b -> c`, which groups to the right."""
    return Or(*map(Not, operands[:-1]), operands[-1])


def nand(first: Expression, second: Expression) -> Expression:
    return Not(And(first, second))


def nor(first: Expression, second: Expression) -> Expression:
    return Not(Or(first, second))


def xnor(first: Expression, second: Expression) -> Expression:
    return Not(Xor(first, second))


def needs_brackets(operator: str) -> str:
    """Return why an operator that takes just two queries cannot stand in a chain."""
    return f"a chain with {operator} needs brackets, as in (a {operator} b) {operator} c"


# From the loosest to the tightest: an operator that may be chained, and its fellow that takes just two queries.
_LEVELS: list[tuple[str, Callable[..., Expression], str, Callable[..., Expression]]] = [
    ("", And, "iff", xnor),
    ("implies", implication, "", And),
    ("or", Or, "nor", nor),
    ("xor", Xor, "xnor", xnor),
]


def by_precedence(operands: Sequence[tuple[str, Expression]]) -> Expression:
    """Join operands as the formal grammar does. Each has the operator before it, in lower case; any other is AND."""
    if len(operands) == 1:
        return operands[0][1]
    joiners = {joiner for joiner, _ in operands[1:]}
    for chained, chain, paired, pair in _LEVELS:
        if cutting := joiners & ({chained, paired} - {""}):
            cuts = [0, *(at for at, (joiner, _) in enumerate(operands) if at and joiner in cutting), len(operands)]
            parts = [by_precedence(operands[start:end]) for start, end in pairwise(cuts)]
            return _pair(pair, paired, parts) if paired in cutting else chain(*parts)
    parts = [operand for _, operand in operands]
    return _pair(nand, "nand", parts) if "nand" in joiners else And(*parts)


def _pair(join: Callable[..., Expression], operator: str, parts: Sequence[Expression]) -> Expression:
    if len(parts) > 2:
        raise QueryError(needs_brackets(operator.upper()))
    return join(*parts)


def with_arrows(
    tokens: Sequence[Token], lex: Callable[[str], list[Token]], is_name: Callable[[str], bool] = lambda _: False
) -> Iterator[Token]:
    """Yield the tokens, with a word such as `bicycle->helmet` cut at its arrows, unless it is a name or a value."""
    for at, token in enumerate(tokens):
        waiting = [token]
        while waiting:
            token = waiting.pop()
            glued = token.type in ("WORD", "COMPARISON") and _GLUED.fullmatch(token)
            if not glued or (at and tokens[at - 1].type == "_EQUALS") or is_name(token):
                yield token
                continue
            for group in (3, 2, 1):
                start = (token.start_pos or 0) + glued.start(group)
                waiting += (
                    Token(each.type, str(each), start + (each.start_pos or 0), end_pos=start + (each.end_pos or 0))
                    for each in reversed(lex(glued[group]))
                )


def with_operator_words(tokens: Sequence[Token], is_named: Callable[[int], bool] = lambda _: False) -> list[Token]:
    """Return the tokens with NAND, NOR, XNOR, IMPLIES and IFF marked, wherever one follows a query.

    They stay words where `is_named` says that a place is in a name, and NOR does in `NEITHER a NOR b`.
    """
    marked = list(tokens)
    negated = [False]  # for each open bracket: whether an everyday word has opened a negated list
    for at, token in enumerate(tokens):
        if token.type == "WORD" and token in _WORDS and at and marked[at - 1].type in _OPERAND_ENDS:
            is_column = at + 1 < len(tokens) and tokens[at + 1].type == "_EQUALS"
            if not (is_column or is_named(at) or (token == "NOR" and negated[-1])):
                marked[at] = token.update(f"_{token}")
        if token.type == "_OPEN":
            negated.append(False)
        elif token.type == "_CLOSE" and len(negated) > 1:
            negated.pop()
        elif marked[at].type in BINARY and token == token.upper():
            negated[-1] = False
        elif token.type == "WORD" and token.lower() in _NEGATING:
            negated[-1] = True
    return marked
