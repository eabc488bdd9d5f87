"""Word classes for the passes over a sentence: which words are attributes, and where the subject ends."""

from __future__ import annotations

from collections.abc import Sequence

from visualgebra.english.sentences import Choices, Piece
from visualgebra.language.attribute_words import ARTICLES, PREPOSITIONS, is_verb, listed
from visualgebra.language.lexicon import Lexicon
from visualgebra.language.nouns import known_noun

_LIVING = {"person", "bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"}
_OPENS_RELATION = PREPOSITIONS | {"atop", "alongside", "left", "right"}
_ADJECTIVE_ENDINGS = tuple(listed("ed, ing, ful, less, ous, ish, door, male, nny, udy, ndy, iny, ggy, ppy"))
_ADJECTIVES = listed(
    """adult, angry, asleep, awake, blurry, busy, calm, cheap, cold, cute, elderly, expensive, fast, fat, heavy, high,
    hot, low, quiet, rural, sad, sharp, sleepy, slow, stormy, sweet, tame, ugly, urban, vintage, warm, wild"""
)
_LONGEST_NAME = 4  # words


class WordClasses:
    """Classifies the pieces of a run by a `lexicon`. A pass records its guesses through `choose` and `note`."""

    def __init__(self, lexicon: Lexicon, choices: Choices) -> None:
        self.lexicon, self.choose, self.note = lexicon, choices.choose, choices.note

    def bare(self, piece: Piece) -> str:
        """Return a piece in lower case if it is a bare word and no label, and otherwise nothing."""
        return piece.lower() if isinstance(piece, str) and not self.lexicon.is_label(piece) else ""

    def is_name(self, pieces: Sequence[Piece]) -> bool:
        """Return whether some pieces are the words of one label, or of one known noun of several words."""
        text = _text(pieces)
        return bool(text and (self.lexicon.is_name(text) or (len(pieces) > 1 and known_noun(text))))

    def without_article(self, pieces: list[Piece]) -> list[Piece]:
        return pieces[1:] if len(pieces) > 1 and self.bare(pieces[0]) in ARTICLES else pieces

    def opens_description(self, pieces: Sequence[Piece], at: int) -> bool:
        """Return whether a preposition or a verb stands at a place, as in `dog on a sofa` or `dog running`."""
        word = self.bare(pieces[at])
        if not (is_verb(word) or (word in _OPENS_RELATION and at + 1 < len(pieces))):
            return False
        if word in ("left", "right") and self.bare(pieces[at + 1]) not in ("of", "next"):
            return False
        starts = range(max(0, at + 1 - _LONGEST_NAME), at + 1)
        return not any(self.is_name(pieces[start:end]) for start in starts for end in range(at + 1, at + _LONGEST_NAME))

    def subject_length(self, pieces: Sequence[Piece]) -> int:
        """Return how many pieces come before the first preposition or verb."""
        return next((at for at in range(len(pieces)) if self.opens_description(pieces, at)), len(pieces))

    def is_thing(self, pieces: Sequence[Piece]) -> bool:
        return self.subject_length(pieces) == len(pieces)

    def last_thing(self, pieces: Sequence[Piece]) -> int:
        """Return the place at which the last noun of a run begins, after its article: 3 for `dog on a red sofa`."""
        start = max((at + 1 for at in range(1, len(pieces) - 1) if self.opens_description(pieces, at)), default=0)
        return start + (start + 1 < len(pieces) and self.bare(pieces[start]) in ARTICLES)

    def attribute_length(self, pieces: Sequence[Piece]) -> int:
        """Return how many of the first pieces make one attribute, or 0."""
        lengths = range(min(len(pieces), _LONGEST_NAME), 0, -1)
        return next((n for n in lengths if (text := _text(pieces[:n])) and self.lexicon.is_attribute(text)), 0)

    def are_attributes(self, pieces: Sequence[Piece]) -> bool:
        while length := self.attribute_length(pieces):
            pieces = pieces[length:]
        return not pieces

    def lacks_noun(self, pieces: Sequence[Piece]) -> bool:
        """Return whether a run ends in attributes that still wait for their noun: `red`, or `dog on a red`."""
        return self.are_attributes(pieces[self.last_thing(pieces) :])

    def is_adjective(self, piece: Piece) -> bool:
        """Return whether a piece is an attribute, a common adjective, or a word that ends as adjectives do."""
        word = self.bare(piece)
        looks_so = word in _ADJECTIVES or (word.endswith(_ADJECTIVE_ENDINGS) and not known_noun(word))
        return looks_so or self.are_attributes([piece])

    def share_a_column(self, first: Piece, second: Piece) -> bool:
        """Return whether two words are labels of one column with no role, as `ankle` and `knee` may be."""
        if not (isinstance(first, str) and isinstance(second, str)):
            return False
        terms = ([term for term in self.lexicon.lookup(word) if not term.role] for word in (first, second))
        return bool(set.intersection(*({term.column for term in each} for each in terms))) and not known_noun(first)

    def is_living(self, pieces: Sequence[Piece]) -> bool:
        """Return whether the last word is a known person or animal."""
        return isinstance(pieces[-1], str) and known_noun(pieces[-1]) in _LIVING


def _text(pieces: Sequence[Piece]) -> str:
    """Return some bare words as one text, or nothing if any piece is not a bare word."""
    words = [piece for piece in pieces if isinstance(piece, str)]
    return " ".join(words) if len(words) == len(pieces) else ""
