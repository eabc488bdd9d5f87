"""Facts in label files, and their names in queries."""

import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from visualgebra import Labels, VisualgebraError
from visualgebra.labels.quantities import Quantities

NAN = float("nan")


def read(tmp_path, cells, name="labels.csv", **options):
    lines = ["image\tred\tvalue", *(f"{at}.jpg\t{at % 2}\t{cell}" for at, cell in enumerate(cells))]
    (tmp_path / name).write_text("\n".join(lines).replace("value", "fact"), encoding="utf-8")
    return Labels.read(tmp_path / name, **options)


@pytest.mark.parametrize(
    ("cells", "query", "truth"),
    [
        (["1.234", "2,5", "", "n/a"], "fact > 1000", [1, 0, NAN, NAN]),
        (["1.234", "2.5"], "fact > 1,000", [0, 0]),
        (["$1,299", "$99", "($5)"], "fact >= $99", [1, 1, 0]),
        (["-3", "-7.5"], "fact < -5", [0, 1]),
        (["01/02/2024", "13/01/2024"], "fact = 2024-02", [1, 0]),
        (["01/02/2024", "02/13/2024"], "fact = 2024-02", [0, 1]),
        (["01.02.2024", "02.01.2024"], "fact = 2024-02", [1, 0]),
        (["June 2024", "May 2024", "2024-06-20 10:00"], "fact >= 15 June 2024", [NAN, 0, 1]),
        (["2024-12-31 23:59", "2025-01-01"], "fact <= 2024", [1, 0]),
        (["yes", "0", ""], "NOT fact", [0, 1, NAN]),
        (["a;b", "b", "a;c", ""], "fact=a AND b", [1, 0, 0, NAN]),
    ],
)
def test_cells_as_people_spell_them(tmp_path, cells, query, truth):
    labels = read(tmp_path, cells, facts="fact")
    np.testing.assert_array_equal(labels.truth(query), truth)
    assert labels.concepts == ["red"]


@pytest.mark.parametrize(
    ("query", "reading"),
    [
        ("fact < $1M", "fact < $1,000,000"),
        ("fact over $2.5 million red", "fact > $2,500,000 AND red"),
        ("fact under $1,000.50", "fact < $1,000.50"),
        ("fact < 1.500", "fact < 1.5"),
        ("fact < 19.90", "fact < 19.90"),
        ("taken > 15/06/24", "taken > 2024-06-15"),
    ],
)
def test_the_reading_shows_the_value_that_was_understood(tmp_path, query, reading):
    vocabulary = read(tmp_path, ["$5", "$7"], facts="fact").vocabulary
    assert str(vocabulary.bind(query)) == str(vocabulary.bind(reading)) == reading


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["950", "1.234"], r"line 3: 'fact' holds '1.234'.*fact:decimal-point"),
        (["1,5", "2.5", "1.234"], r"line 4.*'1,5' in line 2 and '2.5' in line 3"),
        (["01/02/2024", "03/04/2024"], r"line 2.*'01/02/2024'.*fact:dmy"),
        (["12", "call us", "15"], r"line 3.*'call us', which is no number"),
        (["2024-01-31", "2024-02-31", "2024-03-01"], r"line 3.*no date"),
        (["$5", "7 €"], r"line 3.*another unit"),
    ],
)
def test_a_doubtful_cell_is_named(tmp_path, cells, message):
    with pytest.raises(VisualgebraError, match=message):
        read(tmp_path, cells, facts=["fact"])


@pytest.mark.parametrize("kind", ["category", "tags"])
def test_near_spellings_of_a_fact_are_one_value(tmp_path, kind):
    (tmp_path / "l.csv").write_text("image,brand\na.jpg,Acme\nb.jpg,Acme.\nc.jpg,Zed\n")
    (tmp_path / "m.csv").write_text("image,brand\nd.jpg,“acme”\n", encoding="utf-8")
    labels = Labels.read([tmp_path / "l.csv", tmp_path / "m.csv"], facts={"brand": kind})
    for query in ("brand=Acme", "Acme"):
        assert labels.truth(query).tolist() == [1, 1, 0, 1]


def test_a_kind_or_a_stored_number_leaves_no_doubt(tmp_path):
    assert read(tmp_path, ["950", "1.234"], facts={"fact": "decimal-comma"}).truth("fact > 1000").tolist() == [0, 1]
    assert read(tmp_path, ["01/02/2024"] * 2, facts={"fact": "mdy"}).truth("fact = 2024-01").tolist() == [1, 1]
    serial = Labels.from_frame(pd.DataFrame({"image": ["a", "b"], "date added": [45458, 45291.5]}))
    assert serial.truth("date_added = 2024-06-15 OR date_added = 2023-12-31T12:00").tolist() == [1, 1]
    stored = Labels.from_frame(pd.DataFrame({"image": ["a", "b"], "weight": [1.234, 2.345]}), facts="weight")
    assert stored.truth("weight < 2").tolist() == [1, 0]


def test_a_bad_cell_in_a_column_that_nobody_named_waits_for_a_query(tmp_path):
    labels = read(tmp_path, [*(f"{number}.50" for number in range(60)), "ask"])
    assert labels.concepts == ["red"]
    with pytest.raises(VisualgebraError, match="line 62.*'ask'"):
        labels.truth("fact < 5")


def test_a_later_file_corrects_facts_and_selections_keep_them(tmp_path):
    read(tmp_path, [f"{number}.50" for number in range(60)])
    (tmp_path / "sale.csv").write_text("image,fact\n59.jpg,1\nnew.jpg,0\n")
    labels = Labels.read([tmp_path / "labels.csv", tmp_path / "sale.csv"])
    assert labels.concepts == ["red"]
    assert labels.select(["new.jpg", "58.jpg", "59.jpg", "0.jpg"]).truth("fact < 2").tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize(
    ("query", "truth"),
    [
        ("age>30", [1, 0, 0]),
        ("age > 30", [1, 0, 0]),
        ("age > 31", [0, 1, 1]),
        ("male >50K", [0, 1, 0]),
        ("<=50K", [1, 0, 0]),
        ("width=wide", [0, 1, 0]),
        ("like=yes", [1, 0, 1]),
        ("heel height < 3", [1, 0, 0]),
        ("male heel_height>=2.5", [0, 1, 0]),
    ],
)
def test_a_label_wins_over_a_fact_of_its_spelling(query, truth):
    columns = {"age>30": [1, 0, 0], "age": [20, 40, 50], "sex": ["male", "male", "female"], "heel height": [1, 3, 4]}
    columns |= {"income": ["<=50K", ">50K", ">50K"], "width": ["slim", "wide", "slim"], "like": ["yes", "so-so", "yes"]}
    frame = pd.DataFrame({"image": list("abc"), **columns})
    assert Labels.from_frame(frame, facts=["age", "heel height"]).truth(query).tolist() == truth


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("fact < cheap", "holds numbers"),
        ("1 < fact < 5", "no comparison"),
        ("fact <", "no comparison"),
        ("fact => 5", "not an operator.*>= 5"),
        ("fact < 2m", "units are not converted"),
        ("fact > 2024-06", "fact:date"),
        ("fact < 2 inches", "units are not converted"),
        ("width > 2MP", "in pixels"),
        ("taken > 24-06-15", "year first or last"),
        ("red > 3", "no order"),
        ("fcat < 3", "no fact 'fcat'"),
    ],
)
def test_a_mistaken_comparison_says_why(tmp_path, query, message):
    with pytest.raises(VisualgebraError, match=message):
        read(tmp_path, ["3 cm", "4 cm"], facts="fact").truth(query)


def column(name, cells, **options):
    return Labels.from_frame(pd.DataFrame({"image": list("abcd")[: len(cells)], name: cells}), **options)


@pytest.mark.parametrize(
    ("cells", "query", "truth"),
    [
        (["$900K", "$1.2M", "450,000.00", "$2.5m"], "price < 1000000", [1, 0, 1, 0]),
        (["900", "12K", "1.2M"], "views > 1000", [0, 1, 1]),
        (["45K", "120K"], "salary > 50000", [0, 1]),
        (["14K", "24K"], "gold >= 18K", [0, 1]),
        (["2700K", "5600 K"], "light > 4000", [0, 1]),
        (["2700K", "5600 K"], "light > 4000K", [0, 1]),
        (["$10 CAD", "C$20"], "price < $15", [1, 0]),
        (["$10 USD", "$20"], "price < 15 USD", [1, 0]),
        (["5%", "15%", "0"], "discount > 10%", [0, 1, 0]),
        (["5", "15"], "discount > 10%", [0, 1]),
        (["1.5", "2.5 kg"], "weight_kg > 2 kg", [0, 1]),
        (["20240615", "20231101"], "shot in 2024", [1, 0]),
        (["20240615", "12345678", "99999999"], "code > 20000000", [1, 0, 1]),
        (["20240615_103000", "20240615093000"], "shot > 2024-06-15T10:00", [1, 0]),
        (["202406", "202311"], "added in 2024", [1, 0]),
        (["1718447400", "1698796800000"], "created_at in 2024", [1, 0]),
        (["99-06-15", "24-01-02"], "added in 2024", [0, 1]),
        (["15/06/24", "02/01/23"], "added in 2024", [1, 0]),
    ],
)
def test_every_part_of_a_cell_counts(cells, query, truth):
    assert column(query.split()[0], cells).truth(query).tolist() == truth


@pytest.mark.parametrize(
    ("cells", "query", "message"),
    [
        (["$10 USD", "$20 CAD", "$30 AUD"], "price < 15", "'.20 CAD', in another unit than '.10 USD'"),
        (["$10", "$20 CAD"], "price < 15", "another unit"),
        (["10", "€20"], "price_usd < 15", "another unit"),
        (["$10 CAD", "$20 CAD"], "price < 15 USD", "is in cad"),
        (["500", "1.2kg"], "weight < 15", "another unit"),
        (["500 g", "1.2 kg"], "weight < 15", "another unit"),
        (["1.5", "#DIV/0!", "2.5", "3.5"], "price < 15", "'#DIV/0!', which is no number"),
        (["1.2m", "2.5m"], "views < 500000", "read as 1.2 m, and nothing near 500,000"),
        (["2 m", "3 m"], "length < 2.5M", "nothing near 2,500,000"),
        (["900k", "1.2m"], "views < 15", "another unit"),
        (["0.05", "15%"], "discount < 15", "another unit"),
        (["14K", "24K"], "gold >= 18", "K was read as 1,000.*18K"),
        (["0.05", "0.15"], "discount > 10%", "may hold shares: write 0.1"),
        (["5%", "15%"], "discount > 0.1", "write 0.1% or 10%"),
        (["150", "300"], "length_cm < 2m", "does not say that it is in m"),
        (["24-06-15", "23-12-30"], "added in 2024", "year first.*'added:dmy' or 'added:ymd'"),
        (["24/06/15", "24/12/30"], "added in 2024", "year first"),
        (["240615", "231230"], "added in 2024", "no date"),
    ],
)
def test_a_doubt_about_the_scale_is_refused(cells, query, message):
    with pytest.raises(VisualgebraError, match=message):
        column(query.split()[0], cells).truth(query)


def test_a_short_year_can_be_said_to_come_first():
    assert column("added", ["24-06-15", "15-06-24"], facts={"added": "ymd"}).truth("added in 2024").tolist() == [1, 0]


def test_shared_tables(shared):
    for name, cases in json.loads((shared / "cases" / "tables.json").read_text(encoding="utf-8")).items():
        labels = Labels.read(shared / "cases" / "tables" / name)
        labels = labels.select(sorted(labels.ids))
        for case in cases:
            if case["truth"] == "error" or name in ("shares.csv", "short-years.csv"):
                assert case["truth"] == "error" or case["may_refuse"]
                with pytest.raises(VisualgebraError, match="another unit|may hold shares|year first"):
                    labels.truth(case["query"])
            else:
                np.testing.assert_array_equal(labels.truth(case["query"]), np.array(case["truth"], float), name)


@given(st.lists(st.from_regex(r"-?[0-9]{1,5}(\.[0-9]{1,4})?", fullmatch=True), min_size=1, max_size=5))
def test_a_column_of_bare_numbers_reads_as_it_does_cell_by_cell(cells):
    def ranges(texts):
        with suppress(VisualgebraError):
            return Quantities("fact", "number", texts, "a line", np.arange(len(texts))).read.ranges.tolist()[
                : len(cells)
            ]

    assert ranges(cells) == ranges([*cells, "+1"])
