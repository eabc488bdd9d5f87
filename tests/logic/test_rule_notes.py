"""A rule that names another keeps the notes on its text."""

import pytest

from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.logic.rules import Rules

WORDS = Vocabulary([], open_words=True)
LABELS = Vocabulary([Term(name, name) for name in ("dog", "cat", "red")])


def notes(rule, vocabulary):
    return Rules({"petz": "dog OR cat", "b": rule}).against(vocabulary).checked(vocabulary.bind)["b"].notes


def test_a_slip():
    assert notes("petz OR cat ADN person", WORDS) == [
        "'ADN' is searched as a word, not as AND",
        "did you mean: petz OR cat AND person",
    ]


def test_a_typo_in_a_plain_boolean():
    assert notes("petz OR persn", WORDS)[-1] == "did you mean: petz OR person"


def test_a_guess():
    assert notes("petz, red", LABELS) == ["did you mean: petz OR red"]


@pytest.mark.parametrize("vocabulary", [WORDS, LABELS])
@pytest.mark.parametrize("rule", ["petz", "red petz", "petz without cat"])
def test_the_name_of_a_rule_is_no_slip(rule, vocabulary):
    assert notes(rule, vocabulary) == []
