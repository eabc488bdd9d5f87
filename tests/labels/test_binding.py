import pandas as pd
import pytest

from visualgebra import Labels, VisualgebraError, parse
from visualgebra.errors import VisualgebraWarning
from visualgebra.index.matching import match_ids

LABELS = Labels.from_frame(
    pd.DataFrame(
        {
            "image": list("abcd"),
            "Material": ["Patent.Leather", "Leather", "Suede", "Suede"],
            "Sole": ["Leather", "Gum", "Gum", "Gum"],
            "Kind": ["Boots", "Boots", "Boat Shoes", "Boat Shoes"],
            "Look": ["Black and White", "Black", "White", "Hook and Loop"],
        }
    ),
    attribute="material",
    object="kind",
)


@pytest.mark.parametrize(
    ("query", "bound"),
    [
        ("patent leather boat_shoes", 'Patent.Leather "Boat Shoes"'),
        ("leather boots", "Material=Leather Boots"),
        ("sole = leather OR kind=boat shoes", 'Sole=Leather OR "Boat Shoes"'),
        ("suede black boots", "Black AND Suede Boots"),
        ("suede gum", "Suede AND Gum"),
        ("hook-and-loop", '"Hook and Loop"'),
        ('"black and white"', '"Black and White"'),
    ],
)
@pytest.mark.filterwarnings("error")
def test_binding(query, bound):
    found = LABELS.vocabulary.bind(query)
    assert found == parse(bound) == LABELS.vocabulary.bind(str(found))


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("leather", "write Material=Leather or Sole=Leather"),
        ("suade boots", "unknown concept 'suade'. Nearest: Suede$"),
        ("purple boots", "unknown concept 'purple'.*needs a backbone that reads text"),
        ("boots AND hook and loop", 'quote its name: "Hook and Loop"'),
        ('"suede boots"', "unknown concept"),
    ],
)
def test_what_does_not_bind_comes_with_something_to_paste(query, words):
    with pytest.raises(VisualgebraError, match=words):
        LABELS.truth(query)


def test_operators_win_over_a_name_but_say_so():
    with pytest.warns(VisualgebraWarning, match='"Black and White"'):
        assert LABELS.vocabulary.bind("black and white") == parse("black AND white")


@pytest.mark.parametrize(
    ("wanted", "present", "rows"),
    [
        (["cafe\u0301.jpg"], ["x/caf\u00e9.jpg"], [0]),
        (["C:/photos/cats/a.jpg", "C:/photos/dogs/a.jpg"], ["dogs/a.jpg", "cats/a.jpg"], [1, 0]),
        (["a.jpg"], ["cats/a.jpg", "dogs/a.jpg"], [-1]),
        (["cats/a.jpg", "dogs/a.jpg"], ["a.jpg"], [-1, -1]),
        (["cats/a.jpg"], ["dogs/a.jpg"], [-1]),
        (["0012", "img.7", "b.JPG"], ["12.jpg", "0012.jpg", "img.7.png", "b.jpg"], [1, 2, 3]),
        (["a"], ["a.jpg", "a.png"], [-1]),
        (["a.jpg", "a"], ["a.jpg"], [0, -1]),
    ],
)
def test_ids_meet_only_where_nothing_else_could(wanted, present, rows):
    assert match_ids(wanted, present).tolist() == rows


def test_no_match_shows_an_id_from_each_side():
    with pytest.raises(VisualgebraError, match="'a'.*'x/1.jpg'"):
        LABELS.align(["x/1.jpg"])
