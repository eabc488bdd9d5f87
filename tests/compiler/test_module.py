import pickle

import numpy as np
import pytest
import torch
import worlds

from visualgebra import VisualgebraError

pytestmark = pytest.mark.filterwarnings("ignore:one hyperplane")
QUERY = "leather boots AND (zipper OR buckle) AND NOT red"
OTHERS = [
    "red",
    "NOT (boots OR heels)",
    "suede XOR red",
    "EXACTLY 1 OF (boots, zipper, suede sandals)",
    "red OR NOT red",
]


@pytest.fixture(scope="module")
def adapted(world):
    algebra = worlds.quick(adapter=True, composer=None)
    return algebra.fit(world.index, world.labels.take(np.arange(200)), validation=0.2)


@pytest.fixture
def x(world):
    return torch.tensor(np.asarray(world.test.embeddings[:60], np.float32))


@pytest.mark.parametrize("method", ["exact", "neural", "independent"])
@pytest.mark.parametrize("query", [QUERY, *OTHERS])
def test_it_gives_the_classifiers_logits(world, x, query, method):
    classifier = world.algebra.compile(query, method=method)
    np.testing.assert_allclose(classifier.to_module()(x), classifier.decision_function(x.numpy()), atol=2e-3)


def test_it_applies_the_adapter_to_any_shape_and_precision(adapted, x):
    classifier = adapted.compile(QUERY)
    module, wanted = pickle.loads(pickle.dumps(classifier.to_module())), classifier.decision_function(x.numpy())
    np.testing.assert_allclose(module(x.half().reshape(6, 10, -1)), wanted.reshape(6, 10), atol=2e-3)
    with torch.autocast("cpu"):
        np.testing.assert_allclose(module(x[0]), wanted[0], atol=2e-3)
    with pytest.raises(VisualgebraError, match="24 values, not 12"):
        module(x.reshape(-1, 12))


def test_moving_it_moves_all_of_it_and_leaves_the_model(adapted, x):
    classifier = adapted.compile(QUERY)
    before = classifier.decision_function(x.numpy())
    assert classifier.to_module().to("meta")(x.to("meta")).shape == (60,)
    for tensor in classifier.to_module().state_dict().values():
        tensor.zero_()
    np.testing.assert_array_equal(adapted.compile(QUERY).decision_function(x.numpy()), before)


@pytest.mark.parametrize("method", ["exact", "neural"])
def test_its_gradients_match_finite_differences(world, x, method):
    module = world.algebra.compile(QUERY, method=method).to_module().double()
    assert torch.autograd.gradcheck(module, x[:3].double().requires_grad_(), fast_mode=True)


@pytest.mark.parametrize("query", [QUERY, *OTHERS])
@pytest.mark.filterwarnings("ignore:these embeddings have a length")
def test_gradients_are_finite_far_from_any_image(world, x, query):
    far = (1000 * x).requires_grad_()
    logits = world.algebra.compile(query).to_module()(far)
    logits.sum().backward()
    assert logits.isfinite().all()
    assert far.grad.isfinite().all()


@pytest.mark.parametrize("method", ["exact", "neural"])
def test_torch_export_takes_it_with_any_batch_size(world, x, method):
    module = world.algebra.compile("suede boots AND NOT red", method=method).to_module()
    exported = torch.export.export(module, (x,), dynamic_shapes=[{0: torch.export.Dim("images")}])
    torch.testing.assert_close(exported.module()(x[:7]), module(x[:7]))


def test_a_query_is_a_loss(world, x):
    """The judge is the direction that the data was made from, not the model."""
    module, change = world.algebra.compile("boots AND red AND NOT zipper").to_module(), torch.zeros(24).requires_grad_()
    optimiser = torch.optim.SGD([change], 0.05)
    for _ in range(30):
        optimiser.zero_grad()
        torch.nn.functional.softplus(-module(x + change)).mean().backward()
        optimiser.step()
    moved = {name: float(change.detach().numpy() @ direction) for name, direction in worlds.DIRECTIONS.items()}
    assert min(moved["boots"], moved["red"], -moved["zipper"]) > 0.3 > abs(moved["buckle"])


def test_what_embeddings_do_not_hold_is_refused(world):
    with pytest.raises(VisualgebraError, match="embeddings alone.*like"):
        world.algebra.compile(f'red AND like="{world.test.ids[0]}"').to_module()
