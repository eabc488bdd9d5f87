"""One module gives the scores on every device. `meta` holds no numbers, so nothing there can fall back to NumPy."""

import copy

import numpy as np
import pytest
import scene_world
import torch
import worlds

from visualgebra.backbones import devices
from visualgebra.backbones.base import Backbone
from visualgebra.compiler.query import read_leaves
from visualgebra.errors import VisualgebraWarning
from visualgebra.index.regions import unpack
from visualgebra.scorers.modules.images import Images

META = torch.device("meta")
CASES = [("red car AND NOT dog", method) for method in ("exact", "independent", "neural")]
CASES += [("old blue bus XOR AT LEAST 2 OF (cat, dog, vehicle)", "exact")]


@pytest.fixture(scope="module", params=["words", "boxes"])
def scenes(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        scene_world.use_tower(patch)
        index, truth = scene_world.scenes(80, 0, tmp_path_factory.mktemp("scenes"))
        yield worlds.quick().fit(index, truth if request.param == "boxes" else None), index


@pytest.mark.filterwarnings("ignore:one hyperplane")
@pytest.mark.parametrize("query, method", CASES)
class TestTheWholeModule:
    def test_it_runs_on_meta(self, scenes, query, method):
        algebra, index = scenes
        classifier = algebra.compile(query, method=method)
        module = classifier.to_module(regions=True).to(META)
        logits = module(torch.empty(5, 768, device=META), torch.empty(5, 49, 768, device=META))
        assert (logits.shape, logits.device) == ((5,), META)
        compiled = copy.deepcopy(classifier.informed.compiled(classifier.query)).to(META)
        packed = compiled.join(read_leaves(compiled.leaves, Images.of(index, slice(0, 5), META)))
        assert (packed.shape, packed.device) == ((5,), META)

    def test_it_gives_what_search_gives(self, scenes, query, method):
        algebra, index = scenes
        classifier = algebra.compile(query, method=method)
        found = classifier.search(index, min_probability=0)
        logits = classifier.to_module(regions=True)(torch.tensor(index.embeddings), torch.tensor(unpack(index.regions)))
        assert np.ptp(found.probabilities) > 0.05
        np.testing.assert_allclose(logits.sigmoid()[index.rows(found.ids)], found.probabilities, atol=1e-4)


@pytest.fixture
def old_card(monkeypatch):
    """A card that torch sees, but has no kernels for. Any use of it is noted."""
    ones, uses = torch.ones, []

    def refuse(*size, **options):
        if torch.device(options.get("device") or "cpu").type != "cuda":
            return ones(*size, **options)
        uses.append(options["device"])
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nCompile with ...")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", refuse)
    devices._why_unusable.cache_clear()
    yield uses
    devices._why_unusable.cache_clear()


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """A folder, with a picture beside it. A tiny network stands in for the named ones, and notes its devices."""
    embedder, asked = worlds.tiny_backbone().embedder("cpu"), []

    def stand_in(self, device, regions):
        asked.append(devices.embedding_device(device).type)
        return lambda pixels: np.tile(embedder(pixels), 64)[:, : self.fingerprint.width]

    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Backbone, "embedder", stand_in)
    monkeypatch.setattr("visualgebra.index.loose._last_embedder", {})
    query = f'like="{next(worlds.paint(tmp_path / "other", 1, seed=1).iterdir())}"'
    return [worlds.paint(tmp_path / "photos", 6), query, "--backbone", "resnet18"], asked


def test_a_card_with_no_kernels_gives_way_to_the_cpu_with_a_note(old_card, photos, cli):
    with pytest.warns(VisualgebraWarning, match="the CPU is used.*no kernel image.*built for this card"):
        assert devices.choose_device("cuda") == torch.device("cpu")
    result = cli("search", *photos[0])
    assert (result.status, result.err.count("the CPU is used"), photos[1]) == (0, 1, ["cpu", "cpu"]), result.err
    assert "device: cpu\n" in result.err


def test_an_example_image_is_embedded_on_the_device_that_was_asked_for(old_card, photos, cli):
    assert cli("search", *photos[0], "--device", "cpu").status == 0
    assert (photos[1], old_card) == (["cpu", "cpu"], [])  # the folder and then the example, with no try of the card


@pytest.mark.parametrize("command", ["index", "search", "explain"])
def test_a_command_names_its_device_once(photos, cli, command):
    line = [each for at, each in enumerate(photos[0]) if at != 1 or command != "index"]
    assert cli(command, *line, "--device", "cpu").err.count("device: cpu\n") == 1


def test_a_card_is_named_by_its_model(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Some Card")
    assert devices.describe_device(torch.device("cuda:1")) == "cuda:1 (Some Card)"
