"""Answers about phrases, counts, relations and whole queries, from their cell in the answers file to `Labels`."""

import numpy as np
import pandas as pd
import pytest

from visualgebra import Concept, Labels
from visualgebra.labels.readers.answers import Answer, answer_rows, header_row
from visualgebra.labels.statements import answer_name, answered_query, bound_statement, labels_of_answers
from visualgebra.labels.vocabulary import Vocabulary

WORDS = Vocabulary([], open_words=True, regions=True)


def name_of(query):
    return answer_name(WORDS.bind(query))


def answered(*rows):
    return labels_of_answers([Answer(line, *row) for line, row in enumerate(rows, 2)], "answers.csv")


def said(labels):
    return {
        (image, entry.column): value
        for entry in labels.statements
        for image, value in zip(labels.ids, entry.truth(), strict=True)
        if not np.isnan(value)
    }


@pytest.mark.parametrize(
    "query",
    [
        "red cars",
        "(sleeping) cats",
        "(hot) dog",
        "(dark) blue car",
        'red (NOT old) "teddy bear"',
        "count(red cars) = 2",
        "cups right of a red laptop",
        "dog on (beach)",
        "man riding a horse",
        '"hook and loop" AND NOT people',
        "AT LEAST 2 OF (dog, cat, red car)",
        'dog AND path="trips/*" OR like=a.jpg',
        "NOT dog",
    ],
)
def test_a_statement_reads_back_as_what_was_answered(query):
    bound = WORDS.bind(query)
    again = bound_statement(answer_name(bound), WORDS)
    assert [atom.canonical().key for atom in again.atoms()] == [atom.canonical().key for atom in bound.atoms()]
    assert answer_name(again) == answer_name(bound)


def test_one_meaning_has_one_name_however_it_was_typed():
    assert name_of("red cars") == name_of("red car") == "query: red car"
    assert name_of("red old car") == name_of("old red cars")
    assert name_of("cups right of laptop") == name_of("laptop left of a cup")
    assert name_of("count(people) >= 2") == "query: count(person) >= 2"


def test_a_concept_keeps_its_name_and_stays_a_concept():
    assert [name_of(query) for query in ("teddy bears", '"hook and loop"')] == ["teddy bear", "hook and loop"]
    assert answered_query("red car") == Concept("red car")
    assert answered_query(answer_name(Concept("query: odd"))) == Concept("query: odd")
    assert answered(("a.jpg", "hook and loop", True), ("a.jpg", "red car", False)).concepts == [
        "hook and loop",
        "red car",
    ]


def test_a_statement_that_no_longer_reads_is_passed_over():
    assert bound_statement("query: red AND", WORDS) is None
    assert bound_statement("query: red car", Vocabulary([])) is None


def test_an_answers_file_keeps_statements_apart_from_concepts(tmp_path):
    rows = [
        ("a.jpg", "query: red car", False),
        ("a.jpg", "car", True),
        ("b.jpg", "query: count(dog) = 2", True),
        ("b.jpg", "query: count(dog) >= 2", False),
        ("c.jpg", 'query: "teddy bear" OR dog', True),
    ]
    path = tmp_path / "answers.csv"
    path.write_bytes(header_row() + answer_rows(Answer(0, *row, "grid") for row in rows))
    for labels in (Labels.read(path), answered(*rows)):
        assert labels.concepts == ["car"]
        assert said(labels) == {(image, name): value for image, name, value in rows if name != "car"}
    assert answered(("a.jpg", "car", None)) is None


def test_statements_follow_their_images_and_the_later_answer_wins():
    first = answered(("a.jpg", "query: red car", False), ("b.jpg", "query: red car", True))
    file = Labels.from_frame(pd.DataFrame({"image": ["c.jpg", "b.jpg"], "car": [1, 0]}))
    joined = file.join(first).join(answered(("a.jpg", "query: red car", True)))
    assert said(joined) == {("a.jpg", "query: red car"): 1, ("b.jpg", "query: red car"): 1}
    assert said(file.join(first).align(["x/a.jpg", "x/c.jpg"])[0].like(file.vocabulary)) == {
        ("x/a.jpg", "query: red car"): 0
    }
    assert joined.checksum != file.join(first).checksum
    assert not joined.only_facts().statements


def test_what_the_label_files_said_is_kept_under_the_answers():
    file = Labels.from_frame(pd.DataFrame({"image": ["a.jpg", "b.jpg"], "kind": ["hat", "sock"]}))
    joined = file.join(answered(("a.jpg", "sock", True), ("c.jpg", "hat", False), ("c.jpg", "wet", True)))
    hat, sock, wet = joined.select(["c.jpg", "b.jpg", "a.jpg"]).entries
    np.testing.assert_array_equal([hat.truth(), sock.truth()], [[0, 0, 0], [np.nan, 1, 1]])
    np.testing.assert_array_equal([hat.from_files.truth(), sock.from_files.truth()], [[np.nan, 0, 1], [np.nan, 1, 0]])
    assert (wet.answers, wet.from_files.answers) == (1, 0)
