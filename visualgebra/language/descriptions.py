"""A longer text that is searched by its words, such as `man riding a horse`, and the nouns that it is about."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from visualgebra.language.attribute_words import ARTICLES, MATERIALS, PREPOSITIONS, is_attribute_word, is_verb, listed
from visualgebra.language.expression import Atom, Concept, Expression, Phrase, Remainder, all_of
from visualgebra.language.names import name_key, normalize_name

if TYPE_CHECKING:
    import numpy as np

    from visualgebra.language.binding import Binder
    from visualgebra.language.contexts import Definitions, Evidence

# What follows one of these need not be in the picture: `waiting for a bus`, `statue of a horse`.
_UNSURE = listed(
    """about, after, as, away, before, drawing, dreaming, for, from, imitating, like, missing, mimicking, never, of,
    off, painting, reading, resembling, shaped, since, to, until, watching"""
)
# But `of` and `to` keep it there after one of these: `herd of zebras`, `in front of a bus`, `next to a car`.
_SURE = listed(
    """back, basket, bowl, box, bunch, close, couple, crowd, edge, family, flock, front, full, group, head, herd, left,
    line, lot, lots, middle, next, pack, pair, piece, pile, plate, right, row, shelf, side, slice, slices, stack, top"""
)
_NEGATING = listed("except, neither, no, nor, not, or, without")
_BETWEEN_NOUNS = PREPOSITIONS | ARTICLES | listed("and, are, her, his, is, its, that, their, which, who, with")
_BETWEEN_NOUNS |= listed("few, many, several, two, three, four, five, six")


class Description(Atom):
    """A `text` that is searched by its words. Its `parts` are the known `nouns` that must be in a picture of it."""

    __slots__ = ("nouns",)
    __match_args__ = ("name", "parts")
    nouns: tuple[Concept, ...]

    def __init__(self, text: str, nouns: Sequence[Concept] = ()) -> None:
        name = normalize_name(text)
        self._set(name=name, key=f"{name_key(name)}\0description", words=(name,), typed=(text,), nouns=tuple(nouns))

    def _arguments(self) -> tuple[Any, ...]:
        return self.text, self.nouns

    def _label(self) -> object:
        return Description, name_key(self.text)

    @property
    def text(self) -> str:
        """The words as they were typed. In quotes they would be one concept that implies nothing."""
        return self.typed[0]

    @property
    def parts(self) -> tuple[Atom, ...]:
        """The known nouns that the text is about."""
        return self.nouns

    def bind(self, binder: Binder) -> Expression:
        """Return what `binder` makes of the words."""
        return binder.words(Phrase(*self.text.split(), apart=()))

    def definition(self, definitions: Definitions) -> Expression:
        """Return the nouns' `definitions` AND a remainder, which says that they are as the text describes them."""
        return all_of([*(noun.definition(definitions) for noun in self.nouns), Remainder(self)])

    def truth(self, evidence: Evidence) -> np.ndarray:
        """Return 0 where `evidence` says that a noun is absent. Labels never show that the text is true."""
        unknown = evidence.unknown(self)
        unknown[evidence.needing(self.nouns) == 0] = 0
        return unknown


def nouns_in(text: str, noun_named: Callable[[str], Concept | None]) -> list[Concept]:
    """Return the nouns that a picture of `text` surely shows. `noun_named` gives the concept of a known noun.

    A noun counts only if it is all of its noun phrase but the attributes, so `bus stop` and `toy horse` give none.
    """
    found: dict[str, Concept] = {}
    for words in _noun_phrases(normalize_name(text).split(), noun_named):
        for start, word in enumerate(words):
            if (noun := noun_named(" ".join(words[start:]))) is not None:
                found.setdefault(noun.key, noun)
            if noun is not None or not is_attribute_word(word) or word in MATERIALS:  # a wooden horse is no horse
                break
    return list(found.values())


def _noun_phrases(words: list[str], noun_named: Callable[[str], Concept | None]) -> Iterator[list[str]]:
    """Yield the runs of words between the verbs and the small words, as far as the text says what is there."""
    if _NEGATING.intersection(words):
        return
    run: list[str] = []
    for at, word in enumerate(words):
        opens_noun = at + 1 < len(words) and noun_named(f"{word} {words[at + 1]}") is not None  # `dining table`
        if opens_noun or not (word in _BETWEEN_NOUNS or word in _UNSURE or is_verb(word)):
            run.append(word)
            continue
        if word in _UNSURE and not (word in ("of", "to") and at and words[at - 1] in _SURE):
            if word in PREPOSITIONS or (words[at + 1 : at + 2] and words[at + 1] in _BETWEEN_NOUNS):
                yield run  # in `horse painting` and `bird watching`, not even the first noun is sure
            return
        yield run
        run = []
    yield run
