"""Plurals and synonyms are one concept, and a longer text is bounded by the nouns that it is about."""

import json
import pickle

import pytest

from visualgebra import QueryError, equivalent, implies, parse
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.descriptions import Description
from visualgebra.language.nouns import NOUNS, concept_key

WORDS = Vocabulary([], open_words=True, regions=True)


def labelled(*names, **options):
    return Vocabulary([Term(name, "label", name) for name in names], **{"open_words": True, "regions": True} | options)


def test_the_nouns_are_those_of_coco(shared):
    content = json.loads((shared / "data" / "scenes" / "labels.json").read_bytes())
    assert list(NOUNS) == [category["name"] for category in content["categories"]]


def test_each_known_noun_is_its_own_key():
    assert [concept_key(noun) for noun in NOUNS] == list(NOUNS)


@pytest.mark.parametrize(
    "names",
    [
        "person people persons Humans",
        "couch couches sofa sofas",
        "bus buses",
        "knife knives",
        "skis ski",
        "tv TVs television",
        "wine_glass wine-glasses",
        "cell_phone phones",
        "child children",
        "leaf leaves",
        "smoothie smoothies",
        "lens lenses",
        "cactus cacti cactuses",
        "quiche quiches",
        "ankle_boot ankle_boots",
        "close-up closeup close_up",
    ],
)
def test_the_forms_of_a_noun_share_the_first_as_their_key(names):
    assert {concept_key(name) for name in names.split()} == {names.split()[0].replace("_", " ")}


def test_what_only_looks_like_another_word_stays():
    names = "glasses shorts scissors jeans woods news iris ramen tennis christmas athens dice grass man table xs"
    assert " ".join(map(concept_key, names.split())) == names


def test_a_bound_atom_has_the_models_name_and_prints_as_typed():
    bound = pickle.loads(pickle.dumps(WORDS.bind("People AND red sofas")))
    assert str(bound) == "People AND red sofas"
    assert [(atom.words, atom.title) for atom in bound.atoms()] == [
        (("person",), "People"),
        (("red", "couch"), "red sofas"),
    ]
    assert WORDS.bind(bound).atoms()[1].key == "red couch"
    assert bound.evaluate({"people": True, "red sofas": True}) and bound.evaluate({"person": True, "red couch": True})
    assert equivalent("dogs", "dog") and not equivalent("glasses", "glass")


@pytest.mark.parametrize("open_words", [False, True])
def test_a_label_is_found_in_either_number_and_by_a_synonym(open_words):
    vocabulary = labelled("Boots", "people", "sofa", "boat shoes", "flat", "flats", open_words=open_words)
    found = vocabulary.bind("boot OR person OR couches OR boat shoe OR flat OR flats")
    assert [atom.name for atom in found.atoms()] == ["Boots", "people", "sofa", "boat shoes", "flat", "flats"]


def test_only_the_last_word_is_taken_for_a_plural():
    with pytest.raises(QueryError, match="unknown concept 'flat'"):
        labelled("flats", "boots", open_words=False).bind("flat boots")


def test_an_orange_car_is_no_fruit():
    assert implies("orange car", "car") and not implies("orange car", "orange")
    assert equivalent("oranges", "orange")
    colours = labelled("orange", "red", "car")
    assert colours.bind("oranges").name == "oranges"
    assert implies("orange car", "orange", given=type("Given", (), {"vocabulary": colours}))


@pytest.mark.parametrize(
    ("text", "nouns"),
    [
        ("man riding a horse", "person, horse"),
        ("old women feeding the brown dogs", "person, dog"),
        ("dog on the beach", "dog"),
        ("train in the snow", "train"),
        ("cat sleeping", "cat"),
        ("sleeping cat", "cat"),
        ("a herd of zebras", "zebra"),
        ("boy eating a hot dog", "person, hot dog"),
        ("people at a bus stop", "person"),
        ("girl holding a toy horse", "person"),
        ("child riding a wooden horse", "person"),
        ("woman waiting for a bus", "person"),
        ("cat sitting on a dining table", "cat, dining table"),
        ("car in front of a bus", "car, bus"),
        ("statue of a man riding a horse", ""),
        ("view from a train", ""),
        ("bird watching", ""),
        ("bus stop", ""),
        ("toy horse", ""),
        ("sunset over the sea", ""),
        ('"man riding a horse"', ""),
    ],
)
def test_a_description_implies_the_heads_of_its_noun_phrases(text, nouns):
    bound = WORDS.bind(text)
    assert ", ".join(part.name for part in bound.parts) == nouns
    assert isinstance(bound, Description) == bool(nouns)
    assert WORDS.bind(str(bound)) == bound == WORDS.bind(bound) == pickle.loads(pickle.dumps(bound))
    for noun in bound.parts:
        assert implies(text, noun) and not implies(noun, text)


def test_a_description_is_about_labels_too():
    vocabulary = labelled("people", "beach", "bus", "horse")
    assert [part.name for part in vocabulary.bind("man walking on the beach").parts] == ["people", "beach"]
    assert vocabulary.bind("bus stop OR toy horse") == parse('"bus stop" OR "toy horse"')


@pytest.mark.parametrize(
    "text", ["close-up of a face", "closeup face", "a close up photo of the face", "face close-up"]
)
def test_a_close_up_is_an_attribute(text):
    assert WORDS.bind(text).words == ("close-up", "face")


@pytest.mark.parametrize("text", ["(sleeping) cat", "red (sleeping) cat", "(red) panda", "(dark) blue car", "red car"])
def test_a_phrase_prints_the_brackets_that_it_needs(text):
    assert str(WORDS.bind(text)) == text
