"""How a column's cells are split and spelled, and what odd or costly ones do."""

import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest
from exports import save, table
from hypothesis import given, settings
from hypothesis import strategies as st

from visualgebra import Labels, VisualgebraError
from visualgebra.labels.readers import columns as column_reader

WORDS = ["sea", "sky", "sand"]
ROWS = st.lists(st.lists(st.sampled_from(WORDS), min_size=1, unique=True), max_size=6).map(
    lambda rows: [WORDS, WORDS[:2], WORDS[1:], WORDS[:1], *rows]
)
ODD = st.sampled_from(
    ["gull, ;)", "a;b", "a|b", "a, b", "[draft]", "x y", "x\ny", "12.5", "2024-01-01", '{"a": 1}', "b.jpg"]
)


def read(column, cells):
    return Labels.from_frame(pd.DataFrame({"image": [f"{n}.jpg" for n in range(len(cells))], column: cells}))


def shown(labels, rows):
    return [{entry.value for entry in labels.entries if row in entry.positives} for row in range(rows)]


@pytest.mark.parametrize("mark", [";", "|", ", ", "，", "、", "\n", " "])
@settings(max_examples=20)
@given(rows=ROWS, odd=ODD, column=st.sampled_from(["tags", "look"]))
def test_an_odd_cell_leaves_the_other_lists_alone(mark, rows, odd, column):
    labels = read("tags" if mark == " " else column, [*map(mark.join, rows), odd])
    assert shown(labels, len(rows)) == list(map(set, rows))


@pytest.mark.parametrize("odd", ["a;b", "Socks", "Hats, wool", "light", "[x]", "Socks, short"])
def test_an_odd_cell_leaves_whole_values_whole(odd):
    cells = ["Socks, long", "Hats", "traffic light"] * 3
    assert shown(read("kind", [*cells, odd]), 9) == [{cell} for cell in cells]
    cells = ["dog", "traffic light", "ice cream"] * 3
    assert shown(read("tags", [*cells, odd]), 9) == [{cell} for cell in cells]


def test_an_odd_cell_does_not_turn_measurements_into_concepts():
    frame = pd.DataFrame({"image": list("abcde"), "red": [1, 0, 1, 0, 1], "weight": [1.5, 2.25, 3.5, 4.75, "heavy"]})
    assert Labels.from_frame(frame).concepts == ["red"]


def test_near_spellings_are_one_concept_with_a_note():
    labels = read("kind", ["boot.", "boot.", "boot", "ｂｏｏｔ", "“Boot”", "A", "A-", "A+", "C#", "C"])
    assert labels.concepts == ["boot", "A", "A-", "A+", "C#", "C"]
    assert labels.truth("boot").sum() == 5
    assert "'boot.', 'boot', 'ｂｏｏｔ'" in labels.notes[0]


def test_vectors_and_mappings_are_not_tags():
    columns = {"embedding": [[0.5, 1], [2, 3]], "labels": ["[0, 1, 0]", "[1, 0, 0]"], "exif": [{"iso": 100}] * 2}
    labels = Labels.from_frame(pd.DataFrame({"image": ["a", "b"], "red": [1, 0], **columns}))
    assert (labels.concepts, len(labels.notes)) == (["red"], 3)


def test_a_long_run_of_spaces_is_one_space(tmp_path):
    labels = Labels.read(
        save(tmp_path / "l.csv", f"image,dark{' ' * 100_000}red,kind\na.jpg,1,a{' ' * 100_000}b\nb.jpg,0,c\n")
    )
    assert labels.truth('"dark red" AND "a b"').tolist() == [1, 0]


def test_a_sheet_styled_to_its_last_column(tmp_path):
    book = openpyxl.Workbook()
    for row, cells in enumerate([["image", "red"], *([f"{n}.jpg", n % 2] for n in range(300))], 1):
        for column, cell in enumerate(cells, 1):
            book.active.cell(row, column, cell)
        book.active.cell(row, 16384).number_format = "0.00"
    book.save(tmp_path / "l.xlsx")
    assert Labels.read(tmp_path / "l.xlsx").truth("red").sum() == 150


def test_notes_fit_on_a_screen():
    links = {f"link {n} {'x' * 900}": ["http://example.org/a", "http://example.org/b"] for n in range(200)}
    notes = Labels.from_frame(pd.DataFrame({"image": ["a.jpg", "b.jpg"], "red": [1, 0], **links})).notes
    assert len("".join(notes)) < 3000
    assert "195 more columns" in notes[-1]


def test_many_concepts_take_memory_by_their_answers(tmp_path, monkeypatch):
    images, concepts = 10_000, 1000
    rows = [[n, f"tag{n % concepts}", int(n < images / 2)] for n in range(images)]
    path = save(tmp_path / "l.csv", table([["id", "concept", "value"], *rows]))
    Labels.read(save(tmp_path / "small.csv", "id,red\na,1\n"))  # loads the libraries
    tracemalloc.start()
    labels = Labels.read(path).take(np.arange(images)[::-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images * concepts * 0.6
    np.testing.assert_array_equal(labels.truth("tag999")[::concepts], [0] * 5 + [1] * 5)
    monkeypatch.setattr(column_reader, "MAX_CONCEPTS", 999)
    with pytest.raises(VisualgebraError, match="1,000 concepts, past the limit of 999"):
        Labels.read(path)


@pytest.mark.parametrize("mark", ["#", "/", " + ", " & "])
def test_a_rarer_mark_separates_where_the_parts_recur(mark):
    rows = [["cat", "night"], ["dog"], ["cat", "out"], ["dog", "out", "night"]]
    assert shown(read("labels", list(map(mark.join, rows))), 4) == list(map(set, rows))
    names = [f"top{mark}shirt", "coat", f"top{mark}shirt"]
    assert shown(read("labels", names), 3) == [{name} for name in names]
