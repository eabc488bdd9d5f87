"""Only what is true or false passes for it."""

import numpy as np
import pandas as pd
import pytest
import sympy

from visualgebra import Constant, QueryError, parse

TAKERS = [
    lambda value: parse("dog").evaluate({"dog": value}),
    lambda value: parse("dog").substitute({"dog": value}).evaluate({}),
    lambda value: Constant(value).value,
]


@pytest.mark.parametrize("take", TAKERS)
def test_booleans_ones_and_zeros(take):
    assert all(take(value) is True for value in (True, 1, 1.0, np.True_, np.float32(1), np.int8(1), sympy.true))
    assert all(take(value) is False for value in (False, 0, 0.0, np.False_, np.float32(0), sympy.false))


@pytest.mark.parametrize("take", TAKERS)
@pytest.mark.parametrize("value", [np.nan, 0.02, np.float32(0.98), -1, 2, None, pd.NA, [], np.ones(2), pd.Series([1])])
def test_anything_else_is_refused(take, value):
    with pytest.raises(QueryError, match="takes True or False"):
        take(value)


@pytest.mark.parametrize("text", ["no", "False", "0", ""])
def test_a_text_is_no_truth_value(text):
    with pytest.raises(QueryError, match="'dog' takes True or False"):
        parse("dog").evaluate({"dog": text})
