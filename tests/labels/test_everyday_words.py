"""What a newcomer types, and how binding reads it."""

import pytest

from visualgebra import Attribute, Concept, QueryError, parse
from visualgebra.labels.vocabulary import Term, Vocabulary

WORDS = Vocabulary([], open_words=True, regions=True)
NAMES = {"dog": "object", "bear": "object", "boots": "object", "suede": "attribute", "no entry": None, "with": None}
TERMS = [Term(name, name, role=role) for name, role in {**NAMES, "靴（黒）": None, "R＆B": None}.items()]
LABELLED = Vocabulary(TERMS, open_words=True, regions=True)


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("bird without water", "bird AND NOT water"),
        ("Dog With No leash", "Dog AND NOT leash"),
        ("neither cat nor dog nor bird", "NOT (cat OR dog OR bird)"),
        ("NOT neither cat nor dog", "NOT NOT (cat OR dog)"),
        ("cats but not dogs", "cats AND NOT dogs"),
        ("cats or dogs but no birds", "(cats OR dogs) AND NOT birds"),
        ("no people", "NOT people"),
        ("no cats or no dogs", "NOT cats OR NOT dogs"),
        ("animals except dogs or cats", "animals AND NOT (dogs OR cats)"),
        ("animals except for dogs, cats and birds", "animals AND NOT (dogs OR cats OR birds)"),
        ("animals except (dogs OR cats)", "animals AND NOT (dogs OR cats)"),
        ("bird without water OR plane", "bird AND NOT water OR plane"),
        ("cat with a hat or dog with a leash", "cat AND hat OR dog AND leash"),
        ("dog with (leash AND collar)", "dog AND leash AND collar"),
        ("sun and no clouds", "sun AND NOT clouds"),
        ("photos without people", "NOT people"),
        ("anything but dogs", "NOT dogs"),
        ("nothing but dogs", "dogs"),
        ("all dogs, but no puppies", "dogs AND NOT puppies"),
        ("either cat or dog", "cat OR dog"),
        ('"red car" without "no"', '"red car" AND NOT no'),
        ("AT LEAST 2 OF (no sun, rain, snow)", "AT LEAST 2 OF (NOT sun, rain, snow)"),
        ("猫＆（犬｜！鳥）", "猫 AND (犬 OR NOT 鳥)"),
    ],
)
def test_connectives(typed, read):
    reading = WORDS.read(typed)
    assert reading.query == parse(read) == WORDS.bind(reading.query) == WORDS.bind(str(reading.query))
    assert not reading.notes


def test_connectives_in_a_tree():
    assert parse("bird without water").words == ("bird", "without", "water")
    assert WORDS.bind(parse("pets except (cats or dogs)") & "sofa") == parse("pets AND NOT (cats OR dogs) AND sofa")
    assert WORDS.bind(parse("bird without water AND sky") & "sun") == parse("bird AND NOT water AND sky AND sun")


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("a photo of the red car", "red car"),
        ("old dark blue car", 'old "dark blue" car'),
        ("red traffic light", 'red "traffic light"'),
        ("(sleeping OR running) dog", "(sleeping) dog OR (running) dog"),
        (Attribute("sleeping")(Concept("cat")), "(sleeping) cat"),
        ("(NOT dark red) sports car", '(NOT "dark red") "sports car"'),
        ("red (NOT red) car", "FALSE"),
        ('"bird without water" OR "a＆b"', '"bird without water" OR "a＆b"'),
        *((noun, f'"{noun}"') for noun in ("teddy bear", "hot dog", "cell phone", "red panda", "dark red")),
        ("sunset over the sea", '"sunset over the sea"'),
    ],
)
def test_unlabelled_words(typed, read):
    reading = WORDS.read(typed)
    assert (reading.query, reading.notes) == (parse(read), [])
    assert WORDS.bind(reading.query) == reading.query == WORDS.bind(str(reading.query))


@pytest.mark.parametrize(
    ("typed", "read", "note"),
    [
        ("no entry OR with", '"no entry" OR with', None),
        ("靴（黒）＆ R＆B", "靴（黒） AND R＆B", None),
        ("hot dog", '"hot dog"', "not by the label dog"),
        ("dog food", '"dog food"', "not by the label dog"),
        ("hiking boots", "hiking boots", None),
        ("sued boots", "sued boots", "not by the label suede"),
        ("trips/2024", "trips/2024", "path=trips/2024"),
    ],
)
def test_labels_win_and_near_misses_get_a_note(typed, read, note):
    reading = LABELLED.read(typed)
    assert reading.query == parse(read)
    assert note in reading.notes[0] if note else not reading.notes


@pytest.mark.parametrize(
    ("typed", "words"),
    [("IMG_1.JPG", "like=IMG_1.JPG"), ("price＜100", "comparison"), ("dog without", "nothing after 'without'")],
)
def test_what_is_no_description_is_refused(typed, words):
    with pytest.raises(QueryError, match=words):
        WORDS.bind(typed)


def test_an_error_says_where_an_unknown_concept_stands():
    with pytest.raises(QueryError) as error:
        Vocabulary(TERMS).bind("dog without leash")
    assert error.value.span == (12, 17)
