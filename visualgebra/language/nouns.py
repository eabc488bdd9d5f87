"""The everyday nouns that the package knows, and the one name that all the forms of a noun share."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from visualgebra.language.attribute_words import ARTICLES, FRAMING_SPELLINGS, PREPOSITIONS, listed
from visualgebra.language.names import normalize_name
from visualgebra.language.spelling import is_word

if TYPE_CHECKING:
    from pluralizer import Pluralizer

# The 80 categories of COCO, in its order.
NOUNS = (
    *("person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat", "traffic light"),
    *("fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog", "horse", "sheep", "cow"),
    *("elephant", "bear", "zebra", "giraffe", "backpack", "umbrella", "handbag", "tie", "suitcase", "frisbee"),
    *("skis", "snowboard", "sports ball", "kite", "baseball bat", "baseball glove", "skateboard", "surfboard"),
    *("tennis racket", "bottle", "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple"),
    *("sandwich", "orange", "broccoli", "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch"),
    *("potted plant", "bed", "dining table", "toilet", "tv", "laptop", "mouse", "remote", "keyboard", "cell phone"),
    *("microwave", "oven", "toaster", "sink", "refrigerator", "book", "clock", "vase", "scissors", "teddy bear"),
    *("hair drier", "toothbrush"),
)
# `table` is not here, as a coffee table is no dining table. Nor are `ball`, `plant`, `glass` or `bag`.
_SYNONYMS = {
    "person": "human, human being, someone, somebody, anyone, anybody",
    "bicycle": "bike, pushbike",
    "car": "automobile, motorcar",
    "motorcycle": "motorbike, motor bike, motor cycle",
    "airplane": "plane, aeroplane",
    "truck": "lorry",
    "traffic light": "traffic signal, stoplight, stop light",
    "fire hydrant": "hydrant",
    "cow": "cattle",
    "backpack": "rucksack, back pack",
    "handbag": "hand bag",
    "tie": "necktie, neck tie",
    "skis": "ski",
    "baseball glove": "baseball mitt",
    "skateboard": "skate board",
    "snowboard": "snow board",
    "surfboard": "surf board",
    "tennis racket": "tennis racquet",
    "wine glass": "wineglass",
    "hot dog": "hotdog",
    "donut": "doughnut",
    "couch": "sofa, settee",
    "potted plant": "pottedplant, pot plant, houseplant, house plant",
    "dining table": "diningtable, dinner table",
    "tv": "television, telly, tv set, television set",
    "laptop": "laptop computer",
    "mouse": "computer mouse",
    "remote": "remote control",
    "keyboard": "computer keyboard",
    "cell phone": "phone, cellphone, mobile phone, smartphone, smart phone",
    "microwave": "microwave oven",
    "refrigerator": "fridge",
    "teddy bear": "teddy, teddybear",
    "hair drier": "hair dryer, hairdryer, hairdrier, blow dryer",
    "toothbrush": "tooth brush",
}
# Words for some of a known noun's members. They are no synonyms, but a picture of one is a picture of the noun.
_MEMBERS = {
    "person": """adult, athlete, baby, boy, bride, chef, child, cyclist, dad, father, friend, girl, guy, kid, lady,
        man, mom, mother, mum, pedestrian, player, rider, skateboarder, skater, skier, snowboarder, surfer, teenager,
        toddler, tourist, woman, worker""",
    "dog": "beagle, bulldog, dachshund, golden retriever, husky, labrador, poodle, puppy, terrier",
    "cat": "kitten, kitty",
    "horse": "foal, pony, stallion",
    "bird": "crow, eagle, flamingo, goose, gull, heron, owl, parrot, pelican, pigeon, seagull, sparrow, swan",
    "bear": "black bear, brown bear, grizzly, polar bear",
    "car": "police car, sedan, sports car, taxi",
    "bus": "school bus",
    "truck": "fire truck, pickup truck",
    "boat": "canoe, kayak, sailboat, yacht",
    "airplane": "airliner",
    "chair": "armchair",
}
_COVERED_BY = {member: noun for noun, members in _MEMBERS.items() for member in listed(members)}
# These look like plurals, but their singular means something else, or is no noun at all.
_NO_SINGULAR = listed(
    """alps, arms, bangs, bellows, binoculars, blinds, blues, boxers, braces, briefs, checkers, chaps, clothes,
    customs, dominoes, draughts, electronics, eyeglasses, glasses, goggles, goods, greens, lens, levis, mars, odds,
    overalls, pants, plains, remains, ruins, shades, shorts, slacks, species, spectacles, sunglasses, sweets, tights,
    trousers, trunks, wales, woods"""
)
_IRREGULAR = ("men", "children", "people", "feet", "teeth", "geese", "mice", "oxen", "cacti", "fungi")
_OTHER_SPELLINGS = FRAMING_SPELLINGS | {"grey": "gray"}


@cache
def _pluralizer() -> Pluralizer:
    from pluralizer import Pluralizer

    return Pluralizer()


def _forms(singular: str) -> list[str]:
    """Return a noun, and each way in which its plural may be written."""
    start, space, last = singular.rpartition(" ")
    regular = "es" if last.endswith(("s", "x", "z", "ch", "sh", "o")) else "s"
    return [singular, start + space + _pluralizer().plural(last), singular + regular]


@cache
def _known_forms() -> dict[str, str]:
    """Map every form of a known noun, and of each of its synonyms, to that noun."""
    return {form: noun for noun in NOUNS for name in _names(noun) for form in _forms(name)}


def _names(noun: str) -> list[str]:
    return [noun, *sorted(listed(_SYNONYMS[noun]))] if noun in _SYNONYMS else [noun]


def _singular(word: str) -> str:
    """Return a word's singular, if the dictionary has it. The library's rules alone would turn `iris` into `iri`."""
    could_be_plural = word.isascii() and word.isalpha() and word.endswith(("s", *_IRREGULAR))
    if not could_be_plural or word in _NO_SINGULAR or (singular := _pluralizer().singular(word)) == word:
        return word
    guesses = [singular, word[:-1], word[:-2]] if word.endswith("es") else [singular]
    return next((guess for guess in guesses if len(guess) > 1 and len(word) > 3 and is_word(guess)), word)


@lru_cache(maxsize=10_000)
def concept_key(name: str) -> str:
    """Return the one name that the singular, the plural and the synonyms of a concept's `name` share.

    >>> [concept_key(name) for name in ("People", "sofas", "leaves", "wine_glasses", "glasses")]
    ['person', 'couch', 'leaf', 'wine glass', 'glasses']
    """
    text = normalize_name(name) or name
    if known := _known_forms().get(text) or _OTHER_SPELLINGS.get(text):
        return known
    *first, last = text.split(" ")
    if len(first) > 1 or (PREPOSITIONS | ARTICLES).intersection(first) or "=" in text:
        return text  # a longer text is searched as it was written
    return " ".join([*first, _singular(last)])


def spellings_of(name: str) -> list[str]:
    """Return the normalised names that may stand for the same concept as `name`."""
    key = concept_key(name)
    forms = [form for each in _names(key) for form in _forms(each)]
    forms += [spelling for spelling, word in _OTHER_SPELLINGS.items() if word == key]
    return [form for form in dict.fromkeys(map(normalize_name, forms)) if concept_key(form) == key]


def plural_of(name: str) -> str:
    """Return a name with its last word in the plural."""
    first, space, last = name.rpartition(" ")
    return first + space + _pluralizer().plural(last)


def is_plural(name: str) -> bool:
    """Return whether `name` can be said of several things, as `dogs` and `sheep` can."""
    last = normalize_name(name).rpartition(" ")[2]
    return last == "cattle" or _pluralizer().is_plural(last)


def is_known_form(word: str) -> bool:
    """Return whether a lower-case `word` is in this file's lists, which spares a look in the dictionary."""
    return word in _known_forms() or word in _COVERED_BY


def known_noun(name: str) -> str | None:
    """Return the known noun that `name` is a form of or a member of: `person` for both `people` and `men`."""
    key = concept_key(name)
    return key if key in NOUNS else _COVERED_BY.get(key)
