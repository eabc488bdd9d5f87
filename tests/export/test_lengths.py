"""Embeddings of another length than the model's are normalised, refused or remarked on."""

import numpy as np
import pytest
import torch

from visualgebra import Algebra, BackboneError, Index
from visualgebra.errors import VisualgebraWarning
from visualgebra.index.regions import unpack
from visualgebra.scorers.modules.encoder import Encoder

pytestmark = pytest.mark.filterwarnings("error::visualgebra.errors.VisualgebraWarning")


@pytest.mark.parametrize("length", [0.05, 0.7, 1.3, 14])
def test_vectors_for_a_model_of_unit_vectors_are_normalised(painted, length):
    classifier, index = painted.algebra.compile("red car OR dog"), painted.index
    x, regions = np.asarray(index.embeddings, np.float32), torch.tensor(unpack(index.regions))
    module, longer = classifier.to_module(regions=True), length * x
    logits = module(torch.tensor(longer), length * torch.nn.functional.normalize(regions, dim=2))
    np.testing.assert_allclose(logits, classifier.decision_function(index), atol=0.05)
    np.testing.assert_allclose(classifier.decision_function(longer), classifier.decision_function(x), atol=5e-3)
    np.testing.assert_allclose(painted.algebra.transform(longer), painted.algebra.transform(x), atol=0.05)
    np.testing.assert_array_equal(longer, length * x)


def test_an_index_of_vectors_that_were_not_normalised_is_no_silent_answer(painted):
    raw = Index.from_embeddings(14 * painted.index.embeddings, painted.index.ids, backbone="siglip2")
    with pytest.raises(BackboneError, match="length of about 14.*divide each by its length"):
        painted.algebra.compile("dog").search(raw)
    with pytest.warns(VisualgebraWarning, match="length of about 14.*divide each by its length"):
        Algebra(composer=None).fit(raw).compile("dog").decision_function(raw)


def test_any_other_model_warns_of_a_length_far_from_its_own(world):
    classifier, x = world.algebra.compile("red"), torch.tensor(world.test.embeddings[:9]).float()
    for score in (classifier.decision_function, classifier.to_module()):
        score(x)
        with pytest.warns(VisualgebraWarning, match="scale them as the embeddings of the fit were"):
            score(x / 10)
    torch.testing.assert_close(torch.vmap(classifier.to_module())(x), classifier.to_module()(x))


@pytest.mark.parametrize("count", [1, 50])
def test_an_encoder_knows_the_length_of_what_it_was_made_from(count):
    sample = torch.tensor(np.random.default_rng(0).normal(2, 3, (count, 16))).float()
    assert Encoder.standardising(sample).usual_length == pytest.approx(
        float(sample.square().sum(1).mean()) ** 0.5, rel=1e-4
    )
