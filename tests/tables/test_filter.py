"""`filter` and `to_sql` find the rows of which `Labels.truth` is 1, or refuse."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date, datetime, timedelta
from functools import cache

import duckdb
import numpy as np
import oracles
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from visualgebra import Concept, DataError, Field, Labels, LimitError, Or, QueryError, Xor, parse

SIZE = 48
MOMENTS = [datetime(2024, 5, 31, 23, 59, 59, 500) + timedelta(hours=7 * step) for step in range(8)]
CELLS = {
    "wet": [True, False],
    "old": [0.0, 1.0, float("nan")],
    "torn": ["yes", "No", "n/a", " x", "maybe"],
    "worn": [1, -1],
    "kind": ["hat", "Hat ", "sock", "top-hat", "top hat", "", "unknown"],
    "tags": ["dog;cat", "dog", "Cat; bird", "hot dog", ""],
    "things": [["cup", "fork"], ["Cup"], [], ["fork", None]],
    "price": [0.1, 1.234, 99.5, 100.0, 250.0, -3.0, float("nan")],
    "size": [7, 8, 9],
    "cost": ["$5", "$1,200", "$19.90", "tbd"],
    "added": [date(2023, 12, 31), date(2024, 6, 1), date(2024, 6, 15), date(2024, 7, 1)],
    "taken": MOMENTS,
}
# Without a frame, SQL knows a column only by its name.
PLAIN = ["wet", "old", "kind=sock", "price < 100", "price >= 1.234", "price = 100", "size = 8", "size > 7"]
PLAIN += ["added = 2024-06", "added > 2023", "taken <= 2024-06-01", 'taken >= "2024-06-01 14:00"', "wet old"]
TEXTS = [*PLAIN, "torn", "worn", "hat", '"top hat"', "socks", "dog", "cat", "tags=bird", "cost > 19.90", "size=9"]
TEXTS += ['added < "2024-06-15 12:00"', "old hat", "dog without hat"]
LIBRARIES = {
    "pandas": (pa.Table.to_pandas, lambda frame: frame["image"].tolist()),
    "arrow": (lambda table: table, lambda frame: frame["image"].to_pylist()),
    "polars": (pl.from_arrow, lambda frame: frame["image"].to_list()),
    "lazy polars": (lambda table: pl.from_arrow(table).lazy(), lambda frame: frame.collect()["image"].to_list()),
    "duckdb": (duckdb.from_arrow, lambda frame: [row[0] for row in frame.fetchall()]),
}


@cache
def world(seed):
    rng = np.random.default_rng(seed)
    columns = {"image": [f"{row}.jpg" for row in range(SIZE)]}
    for name, cells in CELLS.items():
        columns[name] = [[*cells, None][at] for at in rng.permutation(SIZE) % (len(cells) + 1)]
    table = pa.table(columns)
    return table, Labels.from_frame(table)


def true_of(labels, query):
    return [image for image, truth in zip(labels.ids, labels.truth(query), strict=True) if truth == 1]


def in_sqlite(frame, condition):
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("photos", database, index=False)
        return [row[0] for row in database.execute(f"SELECT image FROM photos WHERE {condition}")]


def without_lists(table):
    frame = table.drop_columns("things").to_pandas()
    return frame.assign(added=frame["added"].map(str, na_action="ignore"))


@pytest.mark.parametrize("library", LIBRARIES)
@settings(max_examples=15, derandomize=True)
@given(query=oracles.queries([*TEXTS, "cup", "things=fork"], max_leaves=6), seed=st.integers(0, 1))
def test_filter_agrees_with_the_labels(library, query, seed):
    (table, labels), (make, ids_of) = world(seed), LIBRARIES[library]
    frame = make(table)
    found = query.filter(frame)
    assert type(found) is type(frame) and ids_of(found) == true_of(labels, query)


@pytest.mark.parametrize("library", ["pandas", "lazy polars", "duckdb"])
def test_each_kind_of_column_is_true_false_and_unknown_where_the_labels_say(library):
    (table, labels), (make, ids_of) = world(0), LIBRARIES[library]
    for text in [*TEXTS[1::2], *TEXTS[-7::2], "cup", "taken <= 2024-06-01"]:
        for query in (parse(text), ~parse(text)):
            assert ids_of(query.filter(make(table))) == true_of(labels, query) != [], query


@settings(max_examples=40, derandomize=True)
@given(oracles.queries(PLAIN), st.integers(0, 1))
def test_sql_from_names_alone_agrees_with_the_labels(query, seed):
    table, _ = world(seed)
    kinds = [None if kind == "unknown" else kind for kind in table["kind"].to_pylist()]
    table = table.drop_columns("kind").append_column("kind", pa.array(kinds))
    expected = true_of(Labels.from_frame(table), query)
    assert in_sqlite(without_lists(table), query.to_sql("sqlite")) == expected
    assert LIBRARIES["duckdb"][1](duckdb.from_arrow(table).filter(query.to_sql("duckdb"))) == expected


@settings(max_examples=25, derandomize=True)
@given(oracles.queries(TEXTS, max_leaves=6), st.integers(0, 1))
def test_sql_from_a_frame_agrees_with_the_labels(query, seed):
    table, labels = world(seed)
    assert in_sqlite(without_lists(table), query.to_sql("sqlite", table)) == true_of(labels, query)


@pytest.mark.parametrize("text", ["cup", "NOT cup", "NOT price < 100"])
def test_sql_reads_lists_and_nan(text):
    table, labels = world(0)
    rows = duckdb.from_arrow(table).filter(parse(text).to_sql("duckdb", table))
    assert LIBRARIES["duckdb"][1](rows) == true_of(labels, text)


def test_typed_columns_are_filtered_without_reading_a_row():
    def fail(_):
        raise AssertionError("the frame was run")

    frame = pl.from_arrow(world(0)[0]).lazy().map_batches(fail)
    assert isinstance(parse("wet AND price < 100 OR added = 2024").filter(frame), pl.LazyFrame)


def test_a_pandas_frame_keeps_its_index_and_may_mix_types():
    frame = pd.DataFrame({"dog": [True, "no", None, 1], 7: [{"a"}, ["b"], None, ("a", "b")]}, index=list("wxyy"))
    pd.testing.assert_frame_equal(parse("dog").filter(frame), frame.iloc[[0, 3]])
    assert parse("b AND NOT a").filter(frame).index.tolist() == ["x"]
    assert parse("dog AND NOT dog").filter(frame).shape == (0, 2)


def test_times_are_on_their_own_clock_and_whole_numbers_may_be_dates():
    taken = pd.to_datetime(["2024-06-01 00:30", "2024-05-31 23:30"]).tz_localize("Asia/Tokyo")
    frame = pd.DataFrame({"image": ["a.jpg", "b.jpg"], "taken": taken, "day": [20240601, 20230101]})
    for query in map(parse, ["taken = 2024-06", "day >= 2024"]):
        assert query.filter(frame)["image"].tolist() == true_of(Labels.from_frame(frame), query) == ["a.jpg"]
        assert query.filter(pl.from_pandas(frame))["image"].to_list() == ["a.jpg"]


def test_the_options_of_the_labels_apply():
    table, _ = world(0)
    for query in map(parse, ["NOT dog", "NOT cup", "cup"]):
        expected = true_of(Labels.from_frame(table, absent="unknown"), query)
        assert query.filter(table, absent="unknown")["image"].to_pylist() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("zebra", "unknown concept 'zebra'"),
        ("count(dog) > 1", r"count\(dog\) > 1 is about"),
        ("dog left of cat", "dog left of Cat is about"),
        ("width > 5", "no column 'width'"),
        ("price", "'price' is a fact"),
        ("price < 5kg", "units are not converted"),
    ],
)
def test_what_a_table_cannot_say_is_refused_by_name(text, cause):
    with pytest.raises(QueryError, match=cause):
        parse(text).filter(world(0)[0])


def test_a_table_that_labels_would_read_otherwise_is_refused():
    long = pd.DataFrame({"image": ["a.jpg", "a.jpg", "b.jpg"], "tag": ["dog", "cat", "dog"]})
    with pytest.raises(DataError, match=r"'image' has 'a\.jpg' in several rows"):
        parse("dog AND cat").filter(long)
    votes = long.assign(annotator=["x", "y", "x"], wet=[True, False, True])
    with pytest.raises(DataError, match="in several rows"):
        parse("wet").filter(votes)
    with pytest.raises(DataError, match=r"^'dog' is a yes/no column, but holds 'yse'"):
        parse("dog").filter(pd.DataFrame({"dog": ["yes", "no", "yse"]}))


@pytest.mark.parametrize("name", ['a" OR 1 --', "a` OR 1 --", "it's", "select", "a.b", "é\\"])
def test_names_and_values_stay_text_in_sql(name):
    for query, column in [(Concept(name), {name: [True, False]}), (Field("kind") == name, {"kind": [name, "other"]})]:
        frame = pd.DataFrame({"image": ["a", "b"], **column})
        assert in_sqlite(frame, query.to_sql("sqlite")) == in_sqlite(frame, query.to_sql("sqlite", frame)) == ["a"]
        assert LIBRARIES["duckdb"][1](duckdb.from_df(frame).filter(query.to_sql("duckdb"))) == ["a"]


def test_sqlite_does_not_take_a_missing_column_for_a_text():
    with pytest.raises(sqlite3.OperationalError, match="no such column: zebra"):
        in_sqlite(pd.DataFrame({"image": ["a"]}), parse("NOT zebra").to_sql("sqlite"))


@pytest.mark.parametrize("text", ["tags=dog", "two dogs", "cat on sofa", "like=a.jpg", "weight < 5kg"])
def test_sql_refuses_what_a_name_alone_cannot_settle(text):
    with pytest.raises(QueryError):
        parse(text).to_sql("postgres")


def test_long_queries_stay_small_or_are_refused():
    frame = pd.DataFrame({"image": ["a", "b"], "n": [5, 5000]})
    assert in_sqlite(frame, Or(*(Field("n") == n for n in range(1500))).to_sql("sqlite")) == ["a"]
    assert in_sqlite(frame, Xor(*(Field("n") > n for n in range(40))).to_sql("sqlite")) == ["a"]
    nested = parse("a")
    for _ in range(30):
        nested = ~nested ^ "b"
    with pytest.raises(LimitError):
        nested.to_sql("sqlite")
    with pytest.raises(QueryError, match="no SQL dialect 'postgress'"):
        parse("a").to_sql("postgress")


def test_neither_imports_torch():
    code = """import sys, pyarrow, visualgebra
query = visualgebra.parse("hat")
assert len(query.filter(pyarrow.table({"kind": ["hat", "sock"]}))) == 1 and query.to_sql("duckdb")
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)
