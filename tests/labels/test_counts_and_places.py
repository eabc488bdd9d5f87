"""Counts, placements and sizes, against scenes that are written out box by box."""

import operator
import pickle
import random
from itertools import permutations

import exports
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from oracles import holds, queries

from visualgebra import (
    Labels,
    LimitError,
    Number,
    QueryError,
    Relation,
    equivalent,
    implies,
    parse,
    satisfiable,
    simplify,
)
from visualgebra.labels.partial import PartialEvidence
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import Remainder
from visualgebra.language.relations import Placement
from visualgebra.logic.canonical import canonical
from visualgebra.logic.diagram import Diagram

WORDS = Vocabulary([], open_words=True, regions=True)
COMPARE = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">": operator.gt}


def random_scene(rng):
    def box():
        size = rng.choice([10, 30, 70])
        left, top = rng.randrange(200 - size), rng.randrange(100 - size)
        return left, top, left + size, top + size

    return [(rng.choice(["heron", "Möwe"]), rng.choice(exports.COLOURS), box()) for _ in range(rng.randrange(6))]


SCENES = {f"{n}.jpg": random_scene(random.Random(n)) for n in range(150)}


def things(scene, name):
    """The middles of the boxes that a name fits."""
    found = []
    for kind, colour, (left, top, right, bottom) in scene:
        share = (right - left) * (bottom - top) / 20_000
        if set(name.split()) <= {kind, colour, "close-up" if share > 0.15 else "distant" if share < 0.02 else ""}:
            found.append(((left + right) / 2, (top + bottom) / 2))
    return found


def counted(name, relation, number):
    return f"count({name}) {relation} {number}", lambda scene: COMPARE[relation](len(things(scene, name)), number)


def placed(first, relation, second):
    axis, order = relation in ("above", "below"), operator.lt if relation in ("left of", "above") else operator.gt
    return (
        f"{first} {relation} {second}",
        lambda scene: any(order(a[axis], b[axis]) for a in things(scene, first) for b in things(scene, second)),
    )


NAMES = ["heron", "Möwe", "red heron", "distant heron", "close-up red Möwe", "close-up"]
ATOMS = {name: lambda scene, name=name: bool(things(scene, name)) for name in NAMES}
ATOMS |= dict(counted(name, relation, n) for name in NAMES[:3] for relation in COMPARE for n in range(4))
ATOMS |= dict(placed("heron", relation, "heron") for relation in ("left of", "below"))
ATOMS |= dict(
    placed(first, relation, second)
    for first, second in permutations(NAMES[:3], 2)
    for relation in ("left of", "right of", "above", "below")
)
WORLDS = [{parse(text).name: truth(scene) for text, truth in ATOMS.items()} for scene in SCENES.values()]


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return Labels.read(exports.coco(tmp_path_factory.mktemp("boxes"), SCENES))


def test_boxes_decide_every_count_side_and_size(labels):
    evidence = PartialEvidence(labels, WORDS)
    for text, truth in ATOMS.items():
        expected = [truth(scene) for scene in SCENES.values()]
        assert labels.truth(text).tolist() == expected == evidence.truth(WORDS.bind(text)).tolist(), text


def test_each_box_says_whether_it_is_a_thing(labels):
    expected = [bool(things([each], "distant red heron")) for scene in SCENES.values() for each in scene]
    assert np.all([labels.box_truth(word) for word in ("distant", "red", "heron")], 0).tolist() == expected
    assert np.isnan(PartialEvidence(labels, WORDS).truth(WORDS.bind("dog[area > 0.1]"))).all()


@settings(max_examples=60)
@given(queries(list(ATOMS), max_leaves=5))
def test_the_logic_never_rules_out_a_scene(labels, query):
    truth = [holds(query, world) for world in WORLDS]
    bound = labels.vocabulary.bind(query)
    assert (Diagram(bound, labels.vocabulary.theory).root != -1) >= satisfiable(query) >= any(truth)
    form, positive = canonical(bound, labels.vocabulary.theory)
    for same in (str(simplify(query)), form if positive else ~form):
        assert labels.truth(same).tolist() == truth


def test_what_the_logic_knows_of_counts():
    assert implies("count(dog) >= 3", "count(dogs) > 1 AND dog") and not implies("count(dog) >= 2", "count(dog) >= 3")
    assert equivalent("count(dog) = 0", "NOT dog") and equivalent("count(dog) >= 1", "dog")
    assert equivalent("count(dog) != 2", "count(dog) < 2 OR count(dog) > 2") and not satisfiable("count(dog) < 0")
    assert implies("count(old red car) = 3", "count(red old car) >= 3 AND count(red car) >= 3 AND count(car) >= 3")
    assert not implies("count(red car) = 1", "count(car) = 1")


def test_what_the_logic_knows_of_placements():
    assert equivalent("cup left of laptop", "laptop right of cups") and equivalent("a above b", "b below a")
    assert equivalent("cup next to book", "book beside the cup") and not implies("cup on book", "book on cup")
    assert implies("red cup left of laptop", "red cup AND laptop AND cup left of laptop")
    assert not implies("cup AND laptop", "cup left of laptop") and not implies('"cup left of laptop"', "cup")


def test_the_remainders_are_canonical():
    variables = WORDS.theory.variables(WORDS.bind("count(people) = 2 AND sofas below the cat AND tv next to dog"))
    remainders = [variable.atom for variable in variables if isinstance(variable, Remainder)]
    assert remainders == [
        Number("person") >= 2,
        Number("person") >= 3,
        Relation("above")("cat", "couch"),
        Relation("next to")("dog", "tv"),
    ]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        (Number("dog") >= 2, "count(dog) >= 2"),
        (Number("red (NOT old) car") != 1, "NOT count(red (NOT old) car) = 1"),
        (Number('"a (b"') < np.int64(3), 'count("a (b") < 3'),
        (Relation("right of")('"wine glass"', "red cups"), '"wine glass" right of red cups'),
        (Relation("on")("dog", "beach"), "dog on (beach)"),
    ],
)
def test_python_and_text_give_one_query(query, text):
    assert str(pickle.loads(pickle.dumps(query))) == text
    assert WORDS.bind(text) == WORDS.bind(query) == query


def test_the_parser_makes_counts_and_leaves_relations_to_binding():
    assert isinstance(parse("COUNT (dog)>=2"), Quantity) and parse("count(dog)").words == ("count", "dog")
    assert parse("cup left of laptop").words == ("cup", "left", "of", "laptop")
    assert isinstance(WORDS.bind("a cup to the left of the laptop"), Placement)


def test_a_label_of_the_whole_name_wins():
    vocabulary = Vocabulary([Term(name, name) for name in ("cat on sofa", "cat", "sofa")])
    assert vocabulary.bind("cat on sofa") == vocabulary.bind(Relation("on")("cat", "sofa")) == parse('"cat on sofa"')


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: parse("count(cat AND dog) >= 2"), "one noun or phrase, not cat AND dog"),
        (lambda: parse("count(dog) >= 2.5"), "whole number"),
        (lambda: parse("red count(dog) >= 2"), "join it to the rest with AND"),
        (lambda: Number("dog") > -1, "whole number"),
        (lambda: Number("dog") >= 2 & Number("cat"), "in brackets"),
        (lambda: Relation("behind"), "choose from left of"),
        (lambda: Relation("on")("cat AND dog", "sofa"), "one noun or phrase"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(QueryError, match=message):
        make()


def test_a_count_has_a_limit():
    assert implies("count(dog) = 100", "count(dog) > 50")
    with pytest.raises(LimitError, match="limit of 100"):
        satisfiable("count(dog) = 999999999999")


def test_without_boxes_only_absence_decides():
    labels = Labels.from_frame(pd.DataFrame({"image": list("abc"), "cat": [1, 0, None], "sofa": [1, 1, 1]}))
    for text in ("count(cat) >= 2", "count(cats) = 1", "cat left of sofa", "cat on sofa"):
        np.testing.assert_array_equal(labels.truth(text), [np.nan, 0, np.nan])
    np.testing.assert_array_equal(labels.truth("count(cat) > 0"), [1, 0, np.nan])
    described = PartialEvidence(labels, WORDS).truth(WORDS.bind("cat jumping off the roof"))
    np.testing.assert_array_equal(described, [np.nan, 0, np.nan])


def test_an_object_with_no_box_leaves_only_what_the_other_boxes_show(tmp_path):
    scene = [("heron", "red", (0, 0, 10, 10)), ("Möwe", "red", (50, 0, 60, 10)), ("heron", "red", (90, 0, 99, 10))]
    content = exports.coco_content({"a.jpg": scene})
    del content["annotations"][2]["bbox"]
    labels = Labels.read(exports.save(tmp_path / "labels.json", content))
    texts = ["count(heron) >= 1", "count(heron) = 1", "heron left of Möwe", "Möwe left of heron", "close-up heron"]
    np.testing.assert_array_equal([labels.truth(text)[0] for text in texts], [1, np.nan, 1, np.nan, np.nan])


def test_boxes_of_oranges_say_nothing_of_the_colour(tmp_path):
    content = exports.coco_content(
        {"a.jpg": [("heron", "red", (0, 0, 10, 10))], "b.jpg": [("no", "red", (0, 0, 9, 9))]}
    )
    content["categories"][3]["name"] = "orange"
    labels = Labels.read(exports.save(tmp_path / "labels.json", content))
    np.testing.assert_array_equal(PartialEvidence(labels, WORDS).truth(WORDS.bind("orange heron")), [np.nan, 0])
    with pytest.raises(QueryError, match="nothing of the colour 'orange'"):
        labels.truth("orange heron")
