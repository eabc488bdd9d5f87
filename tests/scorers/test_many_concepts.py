"""Many concepts are fitted a block at a time."""

import numpy as np
import pandas as pd
import pytest
import torch

from visualgebra import Algebra, Index, Labels, VisualgebraError
from visualgebra.scorers.solvers import linear
from visualgebra.scorers.whole_image import layout, primitives


def classes(count, images):
    rng = np.random.default_rng(0)
    centres, kinds = rng.normal(size=(count, 16)), np.arange(images) % count
    ids = [f"{number}.jpg" for number in range(images)]
    index = Index.from_embeddings(centres[kinds] + rng.normal(0, 0.3, (images, 16)), ids)
    return index, Labels.from_frame(pd.DataFrame({"image": ids, "kind": [f"c{kind}" for kind in kinds]})), centres


def test_blocks_of_classifiers_give_what_one_block_gives(monkeypatch):
    generator = torch.Generator().manual_seed(0)
    x, offsets, prior = (torch.randn(*shape, generator=generator) for shape in ((200, 5), (200, 150), (150, 6)))
    targets = (x @ torch.randn(5, 150, generator=generator) > 1).half()
    targets[::3, ::2] = torch.nan

    def solve():
        return linear.LinearProblem(x, targets, prior=prior, offsets=offsets).solve(10.0, tolerance=1e-6)

    whole = solve()
    monkeypatch.setattr(linear, "_BLOCK_VALUES", 1)
    assert len(linear.column_blocks(targets)) == 3
    torch.testing.assert_close(solve(), whole, atol=0.01, rtol=0)


def test_a_sample_of_the_classes_chooses_and_all_are_learned(monkeypatch):
    monkeypatch.setattr(primitives, "_MANY", 50)
    monkeypatch.setattr(primitives, "_SAMPLE", 10)
    index, labels, centres = classes(70, 700)
    algebra = Algebra(adapter=False).fit(index, labels)
    logits = algebra.decision_function(centres, [f"c{kind}" for kind in range(70)])
    assert logits.argmax(1).tolist() == list(range(70))
    assert np.median(logits.diagonal()) > 0


def test_past_the_limit_it_refuses_and_says_what_to_do(monkeypatch):
    monkeypatch.setattr(layout, "MAX_LABELS", 1000)
    with pytest.raises(VisualgebraError, match="10 concepts on 100 images is past the limit of 1,000.*fewer"):
        Algebra().fit(*classes(10, 100)[:2])
