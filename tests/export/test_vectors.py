"""A folder of vectors holds all that is needed to score a new photo, and its README says how."""

import json
import re

import numpy as np
import pytest
import torch
import worlds
from scipy.special import expit

from visualgebra.export.vectors import export


def exported(classifier, index, folder):
    """Export a query, and return the function that its README gives."""
    vector = np.append(classifier.coef_, classifier.intercept_)
    export(classifier.model, classifier.query, vector, lambda: index, folder, query_only=False)
    exec(re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.S)[1], names := {})
    return names["probabilities"]


def by_the_steps(embedding, folder):
    about = json.loads((folder / "query.json").read_text())
    encoder = {name: torch.tensor(array) for name, array in np.load(folder / "encoder.npz").items()}
    x = torch.tensor(embedding).float()
    x = x / x.norm() if about["unit_length"] else x
    standardised = (x - encoder["mean"]) / encoder["scale"]
    hidden = torch.nn.functional.gelu(encoder["weight"] @ standardised + encoder["bias"]) - encoder["centre"]
    return expit(torch.cat([standardised, hidden]).numpy() @ np.load(folder / "query.npy")[0] + about["bias"])


@pytest.mark.parametrize("adapter", [False, True])
def test_the_readme_scores_new_embeddings(world, adapter, tmp_path):
    algebra = worlds.quick(adapter=adapter).fit(world.index, world.labels.take(np.arange(200)), validation=0.2)
    classifier, new = algebra.compile("boots OR red", method="neural"), np.float32(world.test.embeddings[:40])
    probabilities, wanted = exported(classifier, world.index, tmp_path), classifier.predict_proba(new)[:, 1]
    assert 5 < (wanted > 0.5).sum() < 35
    np.testing.assert_allclose(probabilities(new, tmp_path), wanted, atol=1e-4)
    np.testing.assert_allclose([by_the_steps(each, tmp_path) for each in new], wanted, atol=1e-4)


def test_the_readme_normalises_a_backbones_own_output(painted, tmp_path):
    classifier = painted.algebra.compile("dog OR cat", method="neural")
    probabilities, raw = exported(classifier, painted.index, tmp_path), 14 * np.float32(painted.index.embeddings)
    wanted = classifier.predict_proba(painted.index)[:, 1]
    np.testing.assert_allclose(probabilities(raw, tmp_path), wanted, atol=2e-3)
    np.testing.assert_allclose(by_the_steps(raw[0], tmp_path), wanted[0], atol=2e-3)
    assert "`google/siglip2-base-patch16-224`" in (tmp_path / "README.md").read_text()


def test_a_readme_of_your_own_is_kept(world, tmp_path):
    classifier = world.algebra.compile("red", method="neural")
    exported(classifier, world.index, tmp_path)
    ours, mine = (tmp_path / "README.md").read_text(), "```python\nprobabilities = 'mine'\n```"
    (tmp_path / "README.md").write_text(mine)
    assert exported(classifier, world.index, tmp_path) == "mine"
    assert (tmp_path / "README-export.md").read_text() == ours
