"""Reading a rule book: names in any order and any place, circles, and mistakes."""

import pickle
from types import SimpleNamespace

import pytest

from visualgebra import Concept, QueryError, Rules, equivalent, parse, read_query, satisfiable, simplify, to_cnf
from visualgebra.labels.vocabulary import Term, Vocabulary

BOOK = Rules(
    {
        "lonely pets": "pets AND NOT person",
        "pets": "dog OR cat",
        "Rex": "dog",
        "lone": "car AND NOT person",
        "bright": "red OR yellow",
        "big": "width > 2000",
        "parked": "car next to fence",
        "bus": "bus AND NOT toy",
        "horses and riders": "horse AND person",
    }
)


@pytest.mark.parametrize(
    ("typed", "means"),
    [
        ("lonely pets", "(dog OR cat) AND NOT person"),
        ("Lonely_Pets OR the rex", "(dog OR cat) AND NOT person OR dog"),
        ("red pets", "red dog OR red cat"),
        ("(NOT red) Rex", "(NOT red) dog"),
        ("Rex left of person", "dog left of person"),
        ("person right of pets", "dog left of person OR cat left of person"),
        ("red Rex on pets", "red dog on dog OR red dog on cat"),
        ("two Rex", "count(dog) = 2"),
        ("two pets", "count(dog OR cat) = 2"),
        ("Rex[area > 0.5]", "dog[area > 0.5]"),
        ("person[near Rex AND bright]", "person[near dog AND (red OR yellow)]"),
        ("person[NOT near pets]", "person[NOT (near dog OR near cat)]"),
        ("pets[x < 0.5]", "dog[x < 0.5] OR cat[x < 0.5]"),
        ("count(red Rex) > 1", "count(red dog) >= 2"),
        ("Rex riding a horse", "dog riding a horse"),
        ("man walking Rex", "man walking dog"),
        ("bright car", "red car OR yellow car"),
        ("(NOT bright) pets", "(NOT red) (NOT yellow) (dog OR cat)"),
        ("big pets", "(dog OR cat) AND width > 2000"),
        ("red parked", "red car next to fence"),
        ("bus", "bus AND NOT toy"),
        ("school bus", "school bus"),
        ("horses and riders -> Rex", "NOT (horse AND person) OR dog"),
    ],
)
def test_a_name_means_its_query_wherever_it_stands(typed, means):
    assert equivalent(read_query(typed, BOOK).query, means)


@pytest.mark.parametrize(
    "typed",
    [
        "red lone",
        "lone left of dog",
        "two lone",
        "count(lone) > 1",
        "lone bicycle",
        "dog on lone",
        "man in lone",
        "lone[area > 0.5]",
        "dog[near lone]",
        "dog[lone]",
    ],
)
def test_or_it_is_refused_there_by_name(typed):
    with pytest.raises(QueryError, match="the rule 'lone' cannot stand inside"):
        read_query(typed, BOOK)


def test_with_labels_of_whole_images_an_attribute_is_anded():
    labels = SimpleNamespace(vocabulary=Vocabulary([Term(name, name) for name in ("red", "car", "person")]))
    assert equivalent("red lone", "red AND car AND NOT person", given=[labels, BOOK])


def test_it_is_a_mapping_in_the_order_written():
    assert list(BOOK)[:2] == ["lonely pets", "pets"]
    assert BOOK["lonely pets"] == parse("(dog OR cat) AND NOT person")
    assert "PETS" in BOOK
    assert BOOK.get("dog") is None
    assert pickle.loads(pickle.dumps(BOOK)) == BOOK == eval(repr(BOOK))


def test_a_reading_keeps_its_book():
    reading = read_query("pets AND NOT dog", BOOK)
    assert equivalent(reading, "cat AND NOT dog")
    assert str(simplify("pets AND NOT pets OR Rex", given=BOOK)) == "dog"
    assert str(to_cnf(Concept("pets"), given=[BOOK])) == "dog OR cat"


def test_a_search_that_names_a_rule_keeps_its_notes():
    assert read_query("pets OR cat ADN sofa", BOOK).notes == ["'ADN' is searched as a word, not as AND"]


@pytest.mark.parametrize("typed", ["pest", "lonly pets", "lonely pet", "Rxe"])
def test_a_misspelt_name_is_pointed_out(typed):
    reading = read_query(f"{typed} AND sofa", BOOK)
    assert "not as the rule" in reading.notes[0]
    assert equivalent(reading.alternatives[0], reading.notes[0].rpartition("rule ")[2] + " AND sofa", given=BOOK)


def test_a_circle_is_refused_with_its_rules():
    with pytest.raises(QueryError, match=r"3 of the 5 .*\n.*'p': a circle: .*'q' uses 'r'"):
        Rules({"p": "q OR cat", "q": "NOT r", "r": "red p", "s": "p", "t": "t"})


def test_a_file(tmp_path):
    path = tmp_path / "rules.txt"
    path.write_text("# mine\r\nodd: porch\r\n\r\nAssume : indoor -> NOT outdoor\r\nporch: indoor AND outdoor", "utf-16")
    rules = Rules.read(path)
    assert list(rules) == ["odd", "porch"]
    assert not satisfiable("odd", given=rules)


def test_every_mistake_of_a_file_has_its_line(tmp_path):
    path = tmp_path / "rules.txt"
    path.write_text("p: dog AND\nno colon\nq: p\nQ: cat\nassume: dog OR cat IS A red toy\n")
    with pytest.raises(QueryError) as error:
        Rules.read(path)
    assert [line.split(": ")[0][-6:] for line in str(error.value).splitlines() if "rules.txt" in line] == [
        f"line {number}" for number in (1, 2, 4, 5)
    ]


def test_a_long_chain_in_reverse_order():
    rules = Rules({f"r{n}": f"NOT r{n - 1}" for n in range(2000, 0, -1)} | {"r0": "dog"})
    assert equivalent("r2000", "dog", given=rules)


def test_a_comment_may_follow_a_query(tmp_path):
    (tmp_path / "book").write_text('p: dog OR cat  # my "pets"\nq: #beach AND "no # 1" #\n')
    assert list(Rules.read(tmp_path / "book").values()) == [parse("dog OR cat"), parse('#beach AND "no # 1"')]


def test_a_small_word_stays_one_between_others():
    rules = Rules({"a": "dog", "left": "bus", "p": "a cat left of a", "q": "a AND left"})
    assert equivalent(rules["p"], "cat left of dog")
    assert equivalent(rules["q"], "dog AND bus")


@pytest.mark.parametrize(
    "book", [{"asume": "puppy IS A dog"}, {"assume": "puppy IS A"}, {"out": "tree OR sky", "p": "out table"}]
)
def test_what_would_be_misread_is_refused(book):
    with pytest.raises(QueryError, match="cannot run"):
        Rules(book)


@pytest.mark.parametrize(
    "line", ["puppy IS_A dog", "every puppy is a kind of dog", "Puppies  are dogs", "puppy ISA dog"]
)
def test_other_spellings_of_is_a(line):
    rules = Rules(assume=line)
    assert satisfiable("NOT puppy", given=rules)
    assert not satisfiable("puppy AND NOT dog", given=rules)
