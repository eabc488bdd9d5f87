"""Looking for everyday wordings among the tokens of a text."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

from lark import Token

from visualgebra.english.sentences import Choices
from visualgebra.language.lexicon import Lexicon

T = TypeVar("T")

PIECES = ("WORD", "QUOTED", "COMPARISON", "QUANTITY", "CONSTANT", "COUNT", "_OPEN")  # the tokens that can open a run
_WITHIN_RUN = ("WORD", "QUOTED", "COMPARISON", "QUANTITY", "CONSTANT", "NUMBER", "CONDITION", "_CLOSE", "_EQUALS")
_MARKS = re.compile("[=<>≤≥]")
_LONGEST_VALUE = 6  # tokens, as in `the 3rd of June, 2024`


def wording(pattern: str) -> re.Pattern[str]:
    """Compile a pattern of whole words in any case. A space stands for any gap, and an apostrophe may be left out."""
    return re.compile("(?:" + pattern.replace(" ", r"\s+").replace("'", "['’]?") + r")(?![^\s(),\"&|!])", re.IGNORECASE)


class Scanner:
    """The `tokens` of a `text`, and the `tagged` tokens that have been made of them so far. Places count tokens."""

    def __init__(self, text: str, tokens: list[Token], lexicon: Lexicon, choices: Choices) -> None:
        self.text, self.tokens, self.lexicon, self.choices = text, tokens, lexicon, choices
        self.tagged: list[Token] = []
        self.used: dict[int, int] = {}  # words ahead that belong to an earlier form: their start, and their end
        self._place_after = {token.end_pos: at + 1 for at, token in enumerate(tokens)}

    def kind(self, at: int) -> str:
        return self.tokens[at].type if 0 <= at < len(self.tokens) else ""

    def word(self, at: int) -> str:
        """Return the bare word at a place in lower case, or nothing if something else is there."""
        return self.tokens[at].lower() if self.kind(at) == "WORD" else ""

    def between(self, start: int, end: int) -> str:
        return " ".join(self.text[self.tokens[start].start_pos : self.tokens[end - 1].end_pos].split())

    def match(self, pattern: re.Pattern[str], at: int) -> tuple[re.Match[str], int] | None:
        """Return the match of a wording that starts at a place, and the place after it."""
        found = pattern.match(self.text, self.tokens[at].start_pos or 0) if at < len(self.tokens) else None
        return (found, self._place_after[found.end()]) if found and found.end() in self._place_after else None

    def skip(self, pattern: re.Pattern[str], at: int) -> int:
        """Return the place after a wording, or the same place if the wording is not there."""
        return found[1] if (found := self.match(pattern, at)) else at

    def value(self, at: int, read: Callable[[str], T | None], longest: int = _LONGEST_VALUE) -> tuple[T, int] | None:
        """Return what `read` makes of the longest text from a place on that it takes, and the place after it."""
        stop = at
        while stop < at + longest and self.kind(stop) in ("WORD", "_COMMA"):
            stop += 1
        for end in range(stop, at, -1):
            if self.kind(end - 1) == "WORD" and (found := read(self.between(at, end))) is not None:
                return found, end
        return None

    def is_named(self, start: int, end: int, *, inside: bool = True) -> bool:
        """Return whether some words belong to a label, a fact or a comparison. Those win over any everyday form.

        Without `inside`, a name that is only a part of the words does not count.
        """
        if self.kind(end) == "_EQUALS" or self.kind(start - 1) == "_EQUALS":
            return True
        if _MARKS.match(self.word(end)) or _MARKS.match(self.word(start - 1)[-1:]):
            return True
        longest = max(self.lexicon.longest_name_with(self.word(at)) for at in range(start, end))
        for first in range(max(0, start - longest + 1), end):
            for last in range(first + 1, first + longest + 1):
                if not self.word(last - 1):
                    break
                counts = last > start and (inside or first < start or last > end or last - first == end - start)
                if counts and self.lexicon.is_name(self.between(first, last)):
                    return True
        return False

    def is_plain(self, at: int) -> bool:
        """Return whether the token at a place is a bare word that is no part of any name."""
        return bool(self.word(at)) and not self.is_named(at, at + 1)

    @property
    def opens_run(self) -> bool:
        """Whether the next piece would be the first of its run."""
        return not self.tagged or self.tagged[-1].type not in _WITHIN_RUN

    def last_words(self, most: int) -> list[str]:
        """Return the bare words at the end of what has been tagged, as many as `most`."""
        words: list[str] = []
        while len(words) < min(most, len(self.tagged)) and self.tagged[-1 - len(words)].type == "WORD":
            words.append(str(self.tagged[-1 - len(words)]))
        return words[::-1]

    def add(self, kind: str, start: int, end: int, value: Any = None) -> int:
        """Tag the tokens from `start` to `end` as one, and return `end`."""
        first, last = self.tokens[start], self.tokens[end - 1]
        token = Token(kind, self.between(start, end), first.start_pos, end_pos=last.end_pos)
        if value is not None:
            token.value = value
        self.tagged.append(token)
        return end
