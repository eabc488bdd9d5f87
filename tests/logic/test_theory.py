"""Phrases, against scenes that are written out object by object."""

import pickle
from functools import cache
from itertools import combinations, product
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given, settings
from oracles import assignments, holds, queries

from visualgebra import Attribute, Labels, LimitError, QueryError, equivalent, implies, parse, satisfiable, simplify
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import Phrase, signed
from visualgebra.logic.canonical import canonical
from visualgebra.logic.diagram import Diagram

REGIONS = SimpleNamespace(vocabulary=Vocabulary([], open_words=True, regions=True))
KINDS = list(product([False, True], repeat=2))  # of car: red, old
SCENES = [(cars, *elsewhere) for n in range(5) for cars in combinations(KINDS, n) for elsewhere in KINDS]
ATOMS = ["car", "red", "old", "red car", "old car", "(NOT red) car", "(NOT old) car", "red old car", "old red car"]
ATOMS += ["red (NOT old) car", "(NOT old) red car", "old (NOT red) car", "(NOT old) (NOT red) car"]
ATOMS += ["(NOT red) old car", "(NOT red) (NOT old) car"]


def in_scene(atom, cars, red_elsewhere, old_elsewhere):
    cars = [{"red": red, "old": old} for red, old in cars]
    if isinstance(atom, Phrase):
        return any(all(car[name] == has for name, has in atom.attributes) for car in cars)
    things = [*cars, {"red": red_elsewhere, "old": old_elsewhere}]
    return bool(cars) if atom.name == "car" else any(thing[atom.name] for thing in things)


WORLDS = [{name: in_scene(parse(name), *scene) for name in ATOMS} for scene in SCENES]


@settings(max_examples=60)
@given(queries(ATOMS, max_leaves=6))
def test_the_logic_of_regions_is_that_of_scenes(query):
    truth = [holds(query, world) for world in WORLDS]
    assert satisfiable(query, given=REGIONS) == any(truth)
    assert (Diagram(query, REGIONS.vocabulary.theory).root == -1) == (not any(truth))
    for same in (simplify(query, given=REGIONS), signed(*canonical(query, REGIONS.vocabulary.theory))):
        assert [holds(same, world) for world in WORLDS] == truth


def test_two_phrases_may_be_about_two_objects():
    assert not implies("red car AND blue car", "red blue car", given=REGIONS)
    assert not implies("red AND car", "red car", given=REGIONS)
    assert implies("big red old car", "old big car AND red AND car", given=REGIONS)
    assert equivalent("red car", "red old car OR red (NOT old) car", given=REGIONS)
    assert not equivalent("(NOT red) car", "car AND NOT red car", given=REGIONS)
    theory = REGIONS.vocabulary.theory
    assert canonical(parse("red car OR (NOT red) car"), theory) == canonical(parse("car"), theory)


def test_stacked_attributes_have_a_limit():
    assert Diagram(parse("big red old wooden chair"), REGIONS.vocabulary.theory).root not in (1, -1)
    with pytest.raises(LimitError, match="limit of 4 attributes"):
        satisfiable("big red old wet wooden chair", given=REGIONS)


@settings(max_examples=60)
@given(queries(["a", "b", "c"], max_leaves=6, constants=False))
def test_a_boolean_of_attributes_is_about_one_object(condition):
    query = parse(f"({condition}) car")
    for one in assignments(["a", "b", "c"]):
        values = {
            atom: all(one[name] == has for name, has in getattr(atom, "attributes", ())) for atom in query.atoms()
        }
        assert query.evaluate(values) == holds(condition, one)
    assert query == parse(str(query)) == pickle.loads(pickle.dumps(query))


def test_equivalent_booleans_give_the_same_phrases():
    assert equivalent("(a OR NOT a AND b) car", "(a OR b) car")
    assert parse("(a OR NOT a) car") == parse("car")
    assert parse("(red OR blue) (NOT holed) socks") == (Attribute("red") | Attribute("blue"))(
        (~Attribute("holed"))("socks")
    )
    assert parse("(NOT red) car") != parse("red car")
    with pytest.raises(QueryError, match="only OR"):
        parse("red (car AND bus)")


@pytest.mark.parametrize("several", [False, True])
@settings(max_examples=40)
@given(queries(["boots", "clogs", "leather", "suede", "red", "leather boots", "red suede boots", "(NOT red) clogs"], 6))
def test_whole_image_logic_agrees_with_the_labels(several, query):
    labels = every_shoe(several)
    possible = labels.truth(query).any()
    assert satisfiable(query, given=labels) == possible
    assert (Diagram(labels.vocabulary.bind(query), labels.vocabulary.theory).root != -1) == possible
    assert (labels.truth(simplify(query, given=labels)) == labels.truth(query)).all()


@cache
def every_shoe(several):
    kinds = [["boots"], ["clogs"], ["heels"], *[["boots", "clogs"]] * several]
    rows = list(product(kinds, ["leather", "suede", "felt"], [0, 1]))
    frame = pd.DataFrame(rows, columns=["kind", "material", "red"], index=[f"{n}.jpg" for n in range(len(rows))])
    single = {"kind": not several, "material": True}
    return Labels.from_frame(frame, attribute=["material", "red"], object="kind", single_valued=single)
