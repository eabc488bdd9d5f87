"""A frame of any library reads as the same labels."""

from datetime import date

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from visualgebra import DataError, Labels

TABLE = pa.table(
    {
        "image": ["a.jpg", "b.jpg", "c.jpg"],
        "wet": [True, None, False],
        "kind": pa.array(["hat", "sock", None]).dictionary_encode(),
        "tags": [["red", "old"], None, []],
        "price": [1.234, None, 250.0],
        "added": [date(2024, 6, 1), date(2023, 1, 2), None],
    }
)
TRUTHS = {
    "wet": [1, np.nan, 0],
    "sock": [0, 1, np.nan],
    "old": [1, np.nan, 0],
    "price < 2": [1, np.nan, 0],
    "added >= 2024": [1, 0, np.nan],
}
FRAMES = {
    "pandas": pa.Table.to_pandas,
    "arrow": lambda table: table,
    "polars": pl.from_arrow,
    "lazy polars": lambda table: pl.from_arrow(table).lazy(),
    "duckdb": duckdb.from_arrow,
}


@pytest.mark.parametrize("library", FRAMES)
def test_each_library_gives_the_same_labels(library):
    labels = Labels.from_frame(FRAMES[library](TABLE))
    assert labels.ids == ["a.jpg", "b.jpg", "c.jpg"]
    for query, truth in TRUTHS.items():
        np.testing.assert_array_equal(labels.truth(query), truth, err_msg=query)


@pytest.mark.parametrize("thing", [{"image": ["a.jpg"]}, "labels.csv", pd.Series([1]), pl.Series([1]), None])
def test_what_is_no_frame_is_refused(thing):
    with pytest.raises(DataError, match=f"expected a data frame .*, not {type(thing).__name__}"):
        Labels.from_frame(thing)
