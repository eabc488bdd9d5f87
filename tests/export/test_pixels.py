"""The module from pixels is the classifier that searches."""

import pickle

import numpy as np
import pytest
import torch
import transformers
import worlds
from PIL import Image
from scipy.special import logit

from visualgebra import Algebra, DataError, Index, Labels, VisualgebraError
from visualgebra.errors import VisualgebraWarning

QUERY = "red car OR (dog AND NOT bus)"
OTHERS = ["cat", "blue dog XOR old bus"]


def by_hand(paths):
    images = [Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC) for path in paths]
    return torch.tensor(np.stack(images)).permute(0, 3, 1, 2) / 255


@pytest.fixture(scope="module")
def pixels(painted):
    return by_hand(painted.paths)


@pytest.mark.parametrize("query, method", [(QUERY, "neural"), *((each, "exact") for each in [QUERY, *OTHERS])])
@pytest.mark.filterwarnings("ignore::visualgebra.errors.VisualgebraWarning")  # that some word is in no picture
def test_it_gives_what_search_gives(painted, pixels, query, method):
    classifier = painted.algebra.compile(query, method=method)
    found = classifier.search(painted.index, min_probability=0)
    logits = classifier.to_module("pixels")(pixels)[painted.index.rows(found.ids)]
    assert np.ptp(logit(found.probabilities)) > 1
    np.testing.assert_allclose(logits, logit(found.probabilities), atol=0.1)  # the index has 4 bits for each value


def test_it_is_the_backbone_and_then_the_query_on_its_regions(painted, pixels):
    classifier, vectors = painted.algebra.compile(QUERY), painted.network.with_regions(2 * pixels - 1)
    head, logits = classifier.to_module(regions=True), classifier.to_module("pixels")(pixels)
    torch.testing.assert_close(logits, head(vectors[:, 0], vectors[:, 1:]), atol=1e-4, rtol=0)
    assert (logits - head(vectors[:, 0])).abs().max() > 0.5


def test_embeddings_alone_warn_only_where_they_are_another_classifier(painted, world, recwarn):
    painted.algebra.compile(QUERY, method="neural").to_module()
    painted.algebra.compile(QUERY).to_module("pixels")
    world.algebra.compile("red").to_module()
    assert not [each for each in recwarn if each.category is VisualgebraWarning]
    with pytest.warns(VisualgebraWarning, match="another, less accurate classifier"):
        painted.algebra.compile(QUERY).to_module("embeddings")


@pytest.mark.filterwarnings("error::visualgebra.errors.VisualgebraWarning")
def test_a_model_of_an_index_without_regions_reads_none(painted, pixels, tmp_path):
    index = Index.build(painted.folder, backbone="siglip2", regions=False)
    Algebra(composer=None).fit(index).save(tmp_path)
    classifier = Algebra.load(tmp_path).compile(QUERY)
    wanted = classifier.decision_function(index)
    np.testing.assert_allclose(classifier.to_module("pixels")(pixels), wanted, atol=0.01)
    np.testing.assert_allclose(classifier.decision_function(painted.paths), wanted, atol=0.01)
    np.testing.assert_allclose(classifier.to_module()(torch.tensor(index.embeddings)), wanted, atol=0.01)
    on_regions = classifier.to_module("pixels", regions=True)(pixels)
    np.testing.assert_allclose(on_regions, classifier.decision_function(painted.index), atol=0.1)


def test_it_reads_photos_as_the_index_did(painted, pixels):
    module = painted.algebra.compile(QUERY).to_module("pixels")
    assert module.size == (224, 224)
    torch.testing.assert_close(module.read(painted.paths), pixels)
    for one in (painted.paths[3], str(painted.paths[3]), Image.open(painted.paths[3])):
        torch.testing.assert_close(module.read(one), pixels[3:4])
    assert module(module.read([])).shape == (0,)
    with pytest.raises(DataError, match="missing.png"):
        module.read("missing.png")


def test_the_gradient_reaches_the_pixels_and_no_weight(painted, pixels):
    module = painted.algebra.compile(QUERY).to_module("pixels").double()
    x, step = pixels[:3].double().requires_grad_(), torch.tensor([1e-6, -2e-6, 3e-6])[:, None, None].double()
    module(x).sum().backward()
    slope = (module(x + step) - module(x - step)).detach() / 2
    assert slope.abs().min() > 1e-8
    torch.testing.assert_close((x.grad * step).sum((1, 2, 3)), slope, rtol=1e-3, atol=0)
    assert not any(each.requires_grad for each in module.parameters())
    assert {each.device.type for each in module.state_dict().values()} == {"cpu"}


def test_torch_export_takes_it_with_any_batch_size(painted, pixels):
    module = painted.algebra.compile(" OR ".join([QUERY, *OTHERS[1:]])).to_module("pixels")
    program = torch.export.export(module, (pixels[:2],), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    exported = program.module()
    for count in (1, 7):
        torch.testing.assert_close(exported(pixels[:count]), module(pixels[:count]))
    assert exported(pixels[:2] * torch.tensor([1, 255])[:, None, None, None]).isnan().tolist() == [False, True]
    torch.testing.assert_close(pickle.loads(pickle.dumps(module))(pixels), module(pixels))


def test_an_exported_graph_runs_a_shared_module_once(painted):
    module = painted.algebra.compile("red car OR blue car OR old car").to_module(regions=True)
    graph = torch.export.export(module, (torch.zeros(2, 768), torch.zeros(2, 49, 768))).graph
    reads = [node.args[1].meta["val"].shape for node in graph.nodes if node.target is torch.ops.aten.matmul.default]
    assert reads.count((768, 2 * 49)) == 1


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda x: 255 * x, "from 0 to 1.*divide bytes"),
        (lambda x: (255 * x).byte(), "from 0 to 1.*divide bytes"),
        (lambda x: 2 * x - 1, "leave the normalising"),
        (lambda x: x.permute(0, 2, 3, 1), r"shape \(n, 3, 224, 224\)"),
        (lambda x: x[:, :, :112], "shape"),
        (lambda x: x[0], "shape"),
    ],
)
def test_pixels_of_another_kind_are_refused(painted, pixels, change, cause):
    with pytest.raises(DataError, match=cause):
        painted.algebra.compile("dog").to_module("pixels")(change(pixels))


def test_what_cannot_be_a_module_is_refused(painted, world):
    with pytest.raises(VisualgebraError, match="unknown inputs 'photos'"):
        painted.algebra.compile("dog").to_module("photos")
    with pytest.raises(VisualgebraError, match="do not hold width > 5"):
        painted.algebra.compile("dog AND width > 5").to_module("pixels")
    with pytest.raises(VisualgebraError, match="pass that as backbone="):
        world.algebra.compile("red").to_module("pixels")
    with pytest.raises(VisualgebraError, match="use the same backbone"):
        painted.algebra.compile("dog").to_module("pixels", backbone=worlds.tiny_backbone())


def cropping_model(folder):
    """A hub model's folder, whose own processor crops, and normalises each colour in its own way."""
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], layer_type="basic")
    transformers.ResNetModel(config).save_pretrained(folder)
    settings = {"size": {"shortest_edge": 32}, "crop_pct": 0.6, "image_mean": [0.1, 0.5, 0.7], "image_std": [1, 2, 0.3]}
    transformers.ConvNextImageProcessor(**settings).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("own", [worlds.tiny_backbone, worlds.regions_backbone, None])
def test_it_holds_any_backbone(own, tmp_path):
    folder, backbone = worlds.paint(tmp_path / "photos", 40), own() if own else cropping_model(tmp_path / "model")
    index = Index.build(folder, backbone=backbone, device="cpu")
    bright = index.embeddings[:, 1] > np.median(index.embeddings[:, 1])
    (tmp_path / "labels.csv").write_text("image,bright\n" + "".join(map("{},{:d}\n".format, index.ids, bright)))
    classifier = worlds.quick(composer=None).fit(index, Labels.read(tmp_path / "labels.csv")).compile("bright")
    module = classifier.to_module("pixels", backbone=backbone)
    logits, wanted = module(module.read(folder / name for name in index.ids)), classifier.decision_function(index)
    np.testing.assert_allclose(logits, wanted, atol=0.1 * wanted.std())
