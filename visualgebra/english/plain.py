"""A short cut for texts such as `a AND NOT (b OR c)`, which have no everyday form to tag and no phrase to build."""

import re

from visualgebra.english.clauses import Joined, negated
from visualgebra.language.expression import Concept, Expression
from visualgebra.language.names import is_everyday_word
from visualgebra.language.operators import by_precedence
from visualgebra.language.parsing import MAX_LENGTH, MAX_NESTING

_JOINERS = {"AND": "and", "OR": "or", "XOR": "xor"}
_OPERAND = r"(?:NOT |\()*(?!(?i:and|or|xor|not|true|false)\b)[^\W\d]\w*\)*"
_PLAIN = re.compile(rf"{_OPERAND}(?: (?:AND|OR|XOR) {_OPERAND})*")


def parse_plain_boolean(text: str) -> Expression | None:
    """Return the tree of one-word names, brackets and upper-case operators, or None for any other text."""
    if not (isinstance(text, str) and len(text) <= MAX_LENGTH and _PLAIN.fullmatch(text)):
        return None
    words = text.replace("(", "( ").replace(")", " )").split()
    concepts = {name: Concept(name) for name in set(words).difference("()", ["NOT"], _JOINERS)}
    if any(map(is_everyday_word, concepts)):
        return None
    outer: list[tuple[list[Joined], str, int]] = []  # what stands before each open bracket
    operands, joiner, negations = list[Joined](), "", 0
    for word in words:
        if word in concepts:
            operands.append((joiner, negated(concepts[word], negations)))
        elif word in _JOINERS:
            joiner, negations = _JOINERS[word], 0
        elif word == "NOT":
            negations += 1
        elif word == "(" and len(outer) < MAX_NESTING:
            outer.append((operands, joiner, negations))
            operands, joiner, negations = [], "", 0
        elif word == ")" and outer:
            inner = by_precedence(operands)
            operands, joiner, negations = outer.pop()
            operands.append((joiner, negated(inner, negations)))
        else:
            return None  # the grammar says what is wrong
    return None if outer else by_precedence(operands)
