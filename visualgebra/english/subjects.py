"""Passes that tie what is said of a thing to that thing: `car that is red`, `dog that is not on a sofa`.

Each pass takes the items of a sentence, and returns new ones.
"""

from __future__ import annotations

from dataclasses import replace

from visualgebra.english.run_words import WordClasses
from visualgebra.english.sentences import Item, Piece
from visualgebra.language.attribute_words import ARTICLES, PREPOSITIONS, is_verb
from visualgebra.language.expression import Expression, all_of, any_of, signed
from visualgebra.language.nouns import concept_key
from visualgebra.language.words import phrase

_ASIDES = {"WITH", "WITHOUT", "NO", "NOR", "MINUS"}  # what follows these is not the subject
_POSSESSIVES = {"his", "her", "its", "their"}  # as in `man with a hat on his head`


def attach_clauses(items: list[Item], words: WordClasses) -> list[Item]:
    """Make `red car` of `car that is red`, and `dog on a sofa` of `dog that is on a sofa`."""
    result: list[Item] = []
    at = 0
    while at < len(items):
        item, end = items[at], at + 1
        follows = "THAT_IS" in item.connectives and result and not (item.joiner or item.is_fact or result[-1].is_fact)
        if follows and words.are_attributes(item.pieces):
            while end < len(items) and _goes_on(items[end]) and words.are_attributes(items[end].pieces):
                end += 1
            _describe(result, _condition(items[at:end]), words)
        elif follows and not item.negations and words.opens_description(item.pieces, 0):
            result[-1] = replace(result[-1], pieces=[*result[-1].pieces, *item.pieces], not_both=item.not_both)
        else:
            result.append(item)
        at = end
    return result


def _goes_on(item: Item) -> bool:
    return not item.is_strict and not item.number and item.connectives <= {"BUT", "NOR"} and item.joiner != "xor"


def _condition(items: list[Item]) -> Expression:
    """Return `not red or blue`, or `red but not old`, as a Boolean of attributes."""
    lists: list[list[Item]] = []
    for item in items:
        if lists and item.is_listed and item.joiner == "or":
            lists[-1].append(item)
        else:
            lists.append([item])
    return all_of(
        [signed(any_of([phrase(item.pieces) for item in each]), each[0].negations % 2 == 0) for each in lists]
    )


def _describe(items: list[Item], condition: Expression, words: WordClasses) -> None:
    """Put attributes before the last noun, and most likely before each in its list: `cats or dogs that are black`."""
    start = len(items) - 1
    while start and items[start].is_listed and not items[start - 1].is_fact:
        start -= 1
    if start < len(items) - 1 and not words.choose(items[-1].joiner == "or"):
        start = len(items) - 1
    for at in range(start, len(items)):
        pieces = items[at].pieces
        noun = words.last_thing(pieces)
        items[at] = replace(items[at], pieces=[*pieces[:noun], condition, *pieces[noun:]])


def share_subjects(items: list[Item], words: WordClasses) -> list[Item]:
    """Give a subject to each item that has none, as in `dog not on a sofa` and `cat on a sofa or under a table`."""
    result: list[Item] = []
    subject: list[Piece] = []
    in_aside = False
    for item in items:
        if item.is_strict:
            subject, in_aside = [], False
        elif item.connectives and not item.is_fact:
            in_aside = bool(subject and item.connectives & _ASIDES and "THAT_IS" not in item.connectives)
        before = result[-1].pieces if result and not result[-1].is_fact else subject
        own = before[: words.subject_length(before)] if "THAT_IS" in item.connectives and not item.joiner else subject
        if item.is_fact:
            result.append(item)
        elif subject and own and not in_aside and _lacks_subject(item, own, not words.is_thing(before), words):
            result.append(replace(item, pieces=[*own, *item.pieces]))
        elif subject and _stands_for_subject(item.pieces, words):
            result.append(replace(item, pieces=[*item.pieces[:-1], subject[-1]]))  # `dogs except the black ones`
        elif in_aside:
            result += _without_setting(item, subject, words)
        else:
            result.append(item)
            subject = item.pieces[: words.subject_length(item.pieces)]
    return result


def _stands_for_subject(pieces: list[Piece], words: WordClasses) -> bool:
    """Return whether a run ends as `the black ones` and `a blue one` do."""
    last = words.bare(pieces[-1])
    return len(pieces) > 1 and (last == "ones" or (last == "one" and words.are_attributes(pieces[-2:-1])))


def _lacks_subject(item: Item, subject: list[Piece], follows_description: bool, words: WordClasses) -> bool:
    pieces = item.pieces
    if item.number or not words.opens_description(pieces, 0):
        return False
    if "THAT_IS" in item.connectives or not is_verb(words.bare(pieces[0])):
        return True
    if len(pieces) == 1:  # `dog running or swimming`, but `dog or swimming` is two plain names
        return follows_description and words.choose(True)
    if concept_key(str(pieces[-1])) == concept_key(str(subject[-1])):
        return False  # `boots but not hiking boots`
    could = bool(item.negations) or follows_description
    if words.bare(pieces[1]) in PREPOSITIONS | ARTICLES:
        return could or item.joiner != "or"
    return could and words.choose(True)


def _without_setting(item: Item, subject: list[Piece], words: WordClasses) -> list[Item]:
    """Return an item cut from its setting: in `dog without a leash on the beach`, the dog is on the beach."""
    length = words.subject_length(item.pieces)
    thing, rest = item.pieces[:length], item.pieces[length:]
    if not thing or not rest or words.bare(rest[0]) == "of" or not words.is_living(subject):
        return [item]
    if not words.choose(not words.is_living(thing) and words.bare(rest[1:][0] if rest[1:] else "") not in _POSSESSIVES):
        return [item]
    return [replace(item, pieces=thing), Item([*subject, *rest], connectives=frozenset(["WITH"]))]
