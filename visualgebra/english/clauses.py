"""From a sentence's tree to a query: how far each everyday connective reaches.

Strict operators cut a sentence into stretches. In a stretch, each connective opens a clause, which governs the list
that follows it. A stretch with no connective keeps the formal precedence, so `a or b and c` means what it always did.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lark import Token

from visualgebra.english.run_words import WordClasses
from visualgebra.english.sentences import Choices, Item, Piece, Sentence, Tally
from visualgebra.english.sharing import share_endings, share_nouns, share_objects, share_openings
from visualgebra.english.subjects import attach_clauses, share_subjects
from visualgebra.errors import QueryError
from visualgebra.language.attribute_words import is_compound, is_verb
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import Atom, Count, Expression, Not, Or, Xor, all_of, any_of
from visualgebra.language.facts import Comparison
from visualgebra.language.lexicon import Lexicon
from visualgebra.language.operators import by_precedence
from visualgebra.language.walk import walk
from visualgebra.language.words import Brackets, phrase

Joined = tuple[str, Expression]  # an operand, and the operator before it
_Clause = list[Item]  # the first has the connective
_PASSES = (share_objects, attach_clauses, share_subjects, share_nouns, share_openings, share_endings)
_FACT = frozenset(["FACT"])  # the unspoken connective between `dog` and `in 2018`
_UNSPOKEN = frozenset(["UNSPOKEN"])  # and the one between any other parts of one run


def to_query(sentence: Sentence, lexicon: Lexicon, choices: Choices) -> Expression:
    """Return the query that a sentence means. Its words are not yet bound."""
    words = WordClasses(lexicon, choices)

    def children(node: Sentence | Tally) -> Sequence[Sentence | Tally]:
        if isinstance(node, Tally):
            return node.sentences
        return [piece for run in node.runs for piece in run if isinstance(piece, Sentence | Tally)]

    def visit(node: Sentence | Tally, below: list[Expression]) -> Expression:
        if isinstance(node, Tally):
            return Count(node.bound, node.number, *below)
        inner = iter(below)
        items = [item for link, run in zip(*node, strict=True) for item in _items(link, run, inner, words)]
        if any(not item.is_strict for item in items[1:]):
            items = _with_list_joiners(items)
            for rewrite in _PASSES:
                items = rewrite(items, words)
        return by_precedence([each for stretch in _stretches(items) for each in _operands(stretch, words)])

    root: Sentence | Tally = sentence
    return walk(root, visit, children=children)


def _items(link: Sequence[Token], run: list[Any], inner: Iterator[Expression], words: WordClasses) -> Iterator[Item]:
    """Yield a run as one item, or as several where a fact, or the end of what a minus covers, cuts it."""
    item = Item.after(link)
    for at, piece in enumerate(run):
        kind = piece.type if isinstance(piece, Token) else ""
        value = next(inner) if isinstance(piece, Sentence | Tally) else piece.value if kind == "FACT" else piece
        if kind == "NUMBER":
            item.number = piece
        elif kind == "NOT_BOTH":
            item.not_both = piece
        else:
            is_fact = kind == "FACT" or _stands_alone(piece)
            is_aside = isinstance(piece, Sentence) and piece is run[-1] and _is_aside(piece)
            if item.pieces and (is_fact or is_aside or item.is_fact or _ends_here(item, run[at:], words)):
                yield item
                item = Item([], connectives=_FACT if is_fact else _UNSPOKEN)
            item.pieces.append(value)
            item.is_fact = is_fact
    item.is_fact = item.is_fact or _compares(item.pieces, words)
    yield item


def _stands_alone(piece: Any) -> bool:
    """Return whether a piece is a whole statement, as `count(dog) > 1` is, and so no word of a phrase."""
    atom = piece.operand if isinstance(piece, Not) else piece
    return isinstance(atom, Atom) and bool(atom.parts) and not atom.is_thing


def _is_aside(sentence: Sentence) -> bool:
    """Return whether brackets hold a remark, as in `dog (no cats)`, and not an object, as in `red (car OR bus)`."""
    return any(token != token.upper() or token.type == "MINUS" for token in sentence.links[0])


def _ends_here(item: Item, rest: Sequence[Any], words: WordClasses) -> bool:
    """Return whether an item ends before the `rest`: a minus covers one name, and `without` covers no comparison."""
    if item.connectives and item.negations and not _compares(item.pieces, words) and _compares(rest[:1], words):
        names = (" ".join([*map(str, item.pieces[at:]), _field(rest[0])]) for at in range(len(item.pieces)))
        return not any(map(words.lexicon.facts.knows, names))  # as `heel height < 3` has a name of two words
    if "MINUS" not in item.connectives or isinstance(rest[0], Brackets) or words.are_attributes(item.pieces):
        return False
    runs = ([*item.pieces, *rest[:length]] for length in (1, 2, 3))
    return not any(words.is_name(run) or is_compound(" ".join(map(str, run[-2:]))) for run in runs)


def _field(piece: Any) -> str:
    comparison = Comparison.spelled(piece.words[0] if isinstance(piece, Atom) else str(piece))
    return "" if comparison is None else comparison.field


def _compares(pieces: Sequence[Any], words: WordClasses) -> bool:
    """Return whether any piece is a comparison that no label spells."""
    names = (piece.words[0] if isinstance(piece, Atom) else piece for piece in pieces)
    return any(
        Comparison.spelled(name) is not None and not words.lexicon.is_label(name)
        for name in names
        if isinstance(name, str)
    )


def _with_list_joiners(items: list[Item]) -> list[Item]:
    """Read `nor` within its list as `or`, and each comma as the `and` or `or` that ends its list."""
    result = list(items)
    in_negated_list = False
    for at, item in enumerate(items):
        if in_negated_list and item.connectives == {"NOR"} and item.negations == 1 and item.joiner in ("", ","):
            result[at] = replace(item, joiner="or", connectives=frozenset(), negations=0)
        elif not item.is_listed:
            in_negated_list = bool(item.negations and item.connectives)
    closing = ""
    for at in reversed(range(len(result))):
        item = result[at]
        if not item.is_listed or (item.is_fact and item.joiner == ","):
            closing = ""
        elif item.joiner != ",":
            closing = item.joiner
        elif closing:
            result[at] = replace(item, joiner=closing)
    return result


def _stretches(items: list[Item]) -> Iterator[list[Item]]:
    start = 0
    for at in range(1, len(items) + 1):
        if at == len(items) or items[at].is_strict:
            yield _without_both(items[start:at])
            start = at


def _without_both(items: list[Item]) -> list[Item]:
    """Make one item of the alternatives that `but not both` follows."""
    result: list[Item] = []
    for item in items:
        while item.not_both and result and item.is_listed and item.joiner == "or":
            before = result.pop()
            runs = [*before.alternatives, item.pieces, *item.alternatives]
            item = replace(before, alternatives=runs, not_both=item.not_both)
        result.append(item)
    return result


def _operands(stretch: list[Item], words: WordClasses) -> list[Joined]:
    """Return a stretch as one operand, or, if it has no connective, as the formal operands that it is."""
    last, has_or = stretch[-1], any(item.joiner == "or" and not item.is_fact for item in stretch[1:])
    if has_or and last.is_fact and last.is_listed and last.joiner != "or" and not any(i.connectives for i in stretch):
        is_for_all = words.choose(last.joiner == ",")  # `boots or sandals, price < 100`
        stretch = [*stretch[:-1], replace(last, connectives=_FACT)] if is_for_all else stretch
    if not any(item.connectives for item in stretch):
        return _listed(stretch, words)
    alternatives = [_all_clauses(clauses, words) for clauses in _alternatives(stretch, words)]
    return [(stretch[0].joiner, any_of(alternatives))]


def _alternatives(stretch: list[Item], words: WordClasses) -> list[list[_Clause]]:
    """Cut a stretch into clauses, and those into the groups that a lower-case `or` sets against each other."""
    groups = [[stretch[:1]]]
    ends_list: bool | None = None  # chosen once for each negated list
    for at, item in enumerate(stretch[1:], 1):
        clause, following = groups[-1][-1], stretch[at + 1] if at + 1 < len(stretch) else None
        head, next_connectives = clause[0], following.connectives if following and not following.joiner else frozenset()
        if item.connectives:
            groups[-1].append([item])
            ends_list = None
        elif item.joiner == "or" and _starts_anew(clause, item, next_connectives, len(groups[-1]) == 1, words):
            groups.append([[replace(item, joiner="")]])
        elif head.connectives and head.negations % 2 and item.joiner != "or" and "BOTH" not in head.connectives:
            is_clear = item.is_fact or item.number or item.negations or "WITH" in next_connectives
            if not is_clear and ends_list is None and "MINUS" not in head.connectives:
                ends_list = words.choose("WITHOUT" not in head.connectives and not head.connectives & {"BUT", "NOR"})
            if is_clear or ends_list or "MINUS" in head.connectives:
                groups[-1].append([item])
            else:
                clause.append(item)
        elif head.connectives == _FACT and item.joiner != "or" and not item.is_fact:
            groups[-1].append([item])
        else:
            clause.append(item)
    return groups


def _starts_anew(
    clause: _Clause, item: Item, next_connectives: frozenset[str], is_first: bool, words: WordClasses
) -> bool:
    """Return whether `or` sets all before it against all after it, as in `cat with a hat or dog with a leash`."""
    head = clause[0]
    if "EITHER" in head.connectives:
        return False
    if head.connectives == _FACT or "MINUS" in head.connectives:
        return not (item.is_fact and head.is_fact)
    if next_connectives and next_connectives != {"MINUS"}:
        return words.choose(not is_first and head.connectives == next_connectives)
    is_doubtful = not is_first and len(clause) == 1 and (item.is_fact or not head.negations)
    return is_doubtful and head.connectives != {"WITH_OR_WITHOUT"} and words.choose(False)


def _all_clauses(clauses: list[_Clause], words: WordClasses) -> Expression:
    """Return the AND of some clauses. Those that `or` joins, as in `with a hat or without a leash`, are ORed."""
    parts: list[list[Expression]] = []
    for clause in clauses:
        if "WITH_OR_WITHOUT" not in clause[0].connectives:
            if parts and clause[0].joiner == "or":
                parts[-1].append(_clause(clause, words))
            else:
                parts.append([_clause(clause, words)])
    return all_of([any_of(part) for part in parts])


def _clause(clause: _Clause, words: WordClasses) -> Expression:
    head = clause[0]
    if not head.connectives:
        return by_precedence(_listed(clause, words))
    items = [replace(head, negations=0, joiner=""), *clause[1:]]
    if "EITHER" in head.connectives or (head.negations % 2 and "BOTH" not in head.connectives):
        items = [replace(item, joiner="or") if item.joiner in ("and", ",") else item for item in items]
    return negated(by_precedence(_listed(items, words)), head.negations)


def _listed(items: list[Item], words: WordClasses) -> list[Joined]:
    """Return each item with the operator before it. Commas alone mean AND, but may well mean OR."""
    only_commas = len(items) > 1 and all(
        item.joiner == "," and item.is_listed and not item.is_fact for item in items[1:]
    )
    any_one = only_commas and not items[0].negations and words.choose(False)
    joined = []
    for at, item in enumerate(items):
        two_dates = (
            at and item.joiner in ("and", ",") and not item.is_strict and _is_period(item) and _is_period(items[at - 1])
        )
        joiner = "or" if (at and any_one) or two_dates else item.joiner
        joined.append((joiner, negated(_expression(item, words), item.negations)))
    return joined


def _is_period(item: Item) -> bool:
    """Return whether an item is one period. No photo is from `2018 and 2019`, so two of them are alternatives."""
    piece = item.pieces[0]
    return isinstance(piece, Atom) and piece.key.startswith("taken=") and not item.negations


def negated(expression: Expression, times: int) -> Expression:
    """Return a query under so many NOTs."""
    for _ in range(times):
        expression = Not(expression)
    return expression


def _expression(item: Item, words: WordClasses) -> Expression:
    runs = [item.pieces, *item.alternatives]
    query = any_of([_counted(item.number, run, words) if item.number else phrase(run) for run in runs])
    if item.not_both is None:
        return query
    if not isinstance(query, Or):
        raise QueryError(f"{str(item.not_both)!r} needs two alternatives before it, as in 'cat or dog but not both'")
    return Xor(*query.operands) if len(query.operands) == 2 else Count("EXACTLY", 1, *query.operands)


def _counted(number: Token, pieces: list[Piece], words: WordClasses) -> Expression:
    """Return the count that a number makes of a run. `two dogs on a sofa` also says where some dog is."""
    start = int(len(pieces) > 1 and is_verb(words.bare(pieces[0])) and words.subject_length(pieces) == 0)
    end = start + (words.subject_length(pieces[start:]) or len(pieces))
    things = phrase(pieces[start:end])
    counts = [_quantity(thing, *number.value) for thing in (things.operands if isinstance(things, Or) else [things])]
    if end - start >= len(pieces):
        return any_of(counts)
    words.note(f"{str(number)!r} counts all the {things} in a picture, whatever each is doing and wherever it is")
    return any_of(counts) & phrase(pieces)


def _quantity(thing: Expression, fewest: int, most: float) -> Expression:
    if most < 0:
        return Quantity(thing, "<", 0)
    if most == math.inf or fewest == most:
        return Quantity(thing, "=" if fewest == most else ">=", fewest)
    few_enough = Quantity(thing, "<=", int(most))
    return Quantity(thing, ">=", fewest) & few_enough if fewest else few_enough
