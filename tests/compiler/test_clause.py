"""The quick test of an OR never drops an image that reaches the bar."""

import numpy as np
import pytest
from scipy.special import log_expit

from visualgebra.compiler.screening import Clause


@pytest.mark.parametrize("count", [1, 2, 3, 6])
@pytest.mark.parametrize("bar", [-3.0, 0.5, 4.5, 9.0, 20.0])
def test_it_keeps_all_that_reach_the_bar_and_drops_others(count, bar):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1, (count, 20_000)) * rng.uniform(0, 10, 20_000) + rng.uniform(-10, 5, 20_000)
    signs = np.arange(count) % 3 != 1
    log_none = log_expit(-logits).sum(0)
    reach = np.log(-np.expm1(log_none)) - log_none >= bar + 1e-4
    columns = np.where(signs[:, None], logits, -logits).astype(np.float32)
    kept = Clause(list(enumerate(signs)), independent=True).could_reach(columns, bar)
    assert reach.any()
    assert kept[reach].all()
    assert kept[~reach].mean() < 0.5
