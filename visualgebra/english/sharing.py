"""Passes that give the items of a list the words that they share: the noun of `red or blue car`, and the like.

Each pass takes the items of a sentence, and returns new ones.
"""

from __future__ import annotations

from dataclasses import replace

from visualgebra.english.run_words import WordClasses
from visualgebra.english.sentences import Item, Piece
from visualgebra.language.attribute_words import MATERIALS, PREPOSITIONS
from visualgebra.language.nouns import is_plural, known_noun


def share_objects(items: list[Item], words: WordClasses) -> list[Item]:
    """Give `cat on or under a table` a table after each relation."""
    result = list(items)
    for at in reversed(range(len(items) - 1)):
        pieces, following = items[at].pieces, result[at + 1]
        last = words.bare(pieces[-1])
        dangles = len(pieces) > 1 and (last in PREPOSITIONS or last in ("left", "right"))
        if dangles and following.is_listed and words.opens_description(following.pieces, 0):
            noun = following.pieces[words.last_thing(["", *following.pieces]) - 1 :]
            result[at] = replace(items[at], pieces=[*pieces, *(["of"] if last in ("left", "right") else []), *noun])
    return result


def share_nouns(items: list[Item], words: WordClasses) -> list[Item]:
    """Make one item of `red or blue car`, and one of `black and white dog`."""
    result: list[Item] = []
    for item in items:
        could_share = result and item.is_listed and len(item.pieces) > 1 and not (item.number or item.is_fact)
        if could_share and (count := _how_many_share(result, item, words)):
            result[-count:] = _with_noun([*result[-count:], item], words)
        else:
            result.append(item)
    return result


def _how_many_share(before: list[Item], last: Item, words: WordClasses) -> int:
    """Return the number of items, at the end of those `before`, that share the noun of the `last`."""
    pieces, left = words.without_article(last.pieces), before[-1].pieces
    if before[-1].is_fact or before[-1].alternatives or words.are_attributes(pieces):
        return 0
    length = words.attribute_length(pieces)
    if len(pieces) == 1 or words.opens_description(pieces, length or 1):
        return 0  # `red or blue in the sky` has no noun
    if not (length and words.lacks_noun(left)):
        return _may_share(words.without_article(left), last.joiner, pieces, words)
    count = 1
    while count < len(before):
        item, earlier = before[-count], before[-count - 1]
        if not (item.is_listed and not item.number and words.are_attributes(words.without_article(item.pieces))):
            break
        if earlier.is_fact or earlier.alternatives or not words.lacks_noun(earlier.pieces):
            break
        count += 1
    may_be_noun = len(left) == 1 and (str(left[0]).lower() in MATERIALS or known_noun(str(left[0])))
    return count if not may_be_noun or words.choose(True) else 0


def _may_share(left: list[Piece], joiner: str, right: list[Piece], words: WordClasses) -> bool:
    """Return whether a word that is no known attribute shares a noun. It must look alike: `sunny or cloudy day`."""
    if len(left) > 1 or joiner != "or" or words.is_name(right):
        return False
    if words.share_a_column(left[0], right[0]):
        return words.choose(True)
    return words.is_adjective(left[0]) and words.choose(words.is_adjective(right[0]))


def _with_noun(items: list[Item], words: WordClasses) -> list[Item]:
    """Return the items with the opening of the first and the noun of the last. `and` puts attributes on one object."""
    first, last = items[0], items[-1]
    start, ending = words.last_thing(first.pieces), words.without_article(last.pieces)
    length = words.attribute_length(ending) or 1
    opening, noun = first.pieces[:start], ending[length:]
    attributes = [first.pieces[start:], *(words.without_article(item.pieces) for item in items[1:-1]), ending[:length]]
    groups = [attributes[0]]
    for item, own in zip(items[1:], attributes[1:], strict=True):
        if item.joiner == "or":
            groups.append(own)
        else:
            groups[-1] = [*groups[-1], *own]
    may_be_several = len(groups) == 1 and last.joiner == "and" and not first.number and is_plural(str(noun[-1]))
    has_own_article = last.joiner == "and" and len(ending) < len(last.pieces)  # `a red and a blue car`
    if len(groups) == 1 and (has_own_article or (may_be_several and words.choose(False))):
        return [replace(item, pieces=[*opening, *own, *noun]) for item, own in zip(items, attributes, strict=True)]
    runs = [[*opening, *group, *noun] for group in groups]
    return [replace(first, pieces=runs[0], alternatives=runs[1:], not_both=last.not_both)]


def share_openings(items: list[Item], words: WordClasses) -> list[Item]:
    """Let `train in the snow or rain` repeat `train in the`, and offer the same for the `red` of `red car or bus`."""
    result: list[Item] = []
    opening: list[Piece] = []
    for item in items:
        if not (result and _is_alternative(item) and words.is_thing(item.pieces)):
            opening = []
        elif result[-1].number and is_plural(str(item.pieces[-1])) and words.choose(True):  # `two cats or dogs`
            result[-1] = replace(result[-1], alternatives=[*result[-1].alternatives, item.pieces])
            continue
        elif opening or (opening := _shared_opening(result[-1], item, words)):
            run = [*opening, *words.without_article(item.pieces)]
            result[-1] = replace(result[-1], alternatives=[*result[-1].alternatives, run], not_both=item.not_both)
            continue
        result.append(item)
    return result


def _is_alternative(item: Item) -> bool:
    return item.is_listed and item.joiner == "or" and not (item.is_fact or item.number or item.alternatives)


def _shared_opening(before: Item, item: Item, words: WordClasses) -> list[Piece]:
    pieces = words.without_article(before.pieces)
    if before.is_fact or before.alternatives or len(pieces) < 2 or words.is_name(pieces):
        return []
    if start := words.last_thing(pieces):
        is_subject = words.is_living(item.pieces) and not words.is_living(pieces)  # `dog on a sofa or cat`
        return pieces[:start] if words.choose(not is_subject) else []
    length = words.attribute_length(pieces)
    could = 0 < length < len(pieces) and not words.attribute_length(words.without_article(item.pieces))
    return pieces[:length] if could and words.is_thing(pieces) and words.choose(False) else []


def share_endings(items: list[Item], words: WordClasses) -> list[Item]:
    """Let `cat or dog on a sofa` put either on the sofa, and offer the same for `cat and dog on a sofa`."""
    result: list[Item] = []
    for item in items:
        result.append(item)
        length = words.subject_length(item.pieces)
        if item.is_fact or item.alternatives or not 0 < length < len(item.pieces):
            continue
        start = len(result) - 1
        while start and result[start].is_listed and _is_bare_thing(result[start - 1], words):
            start -= 1
        others = result[start:-1]
        alike = words.is_living(item.pieces[:length]) and all(words.is_living(each.pieces) for each in others)
        if others and words.choose(alike and item.joiner == "or"):
            result[start:-1] = [replace(each, pieces=[*each.pieces, *item.pieces[length:]]) for each in others]
    return result


def _is_bare_thing(item: Item, words: WordClasses) -> bool:
    is_plain = not (item.is_fact or item.alternatives or item.number or words.are_attributes(item.pieces))
    return is_plain and all(isinstance(piece, str) for piece in item.pieces) and words.is_thing(item.pieces)
