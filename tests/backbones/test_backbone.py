"""Any model is a backbone, and its fingerprint says which."""

import errno
import json
import logging
import warnings
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
import transformers
import worlds
from PIL import Image
from safetensors.torch import save

from visualgebra import Backbone, Index, VisualgebraError
from visualgebra.backbones import backbone as backbones
from visualgebra.backbones.text import embed_text
from visualgebra.storage import store

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VISION = SMALL | {"image_size": 32, "patch_size": 16}
CROPPED = {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}}
# Each kind's model, its processor, and where its own documentation finds an image's vector.
KINDS = {
    "vit": lambda t: (
        t.ViTForImageClassification(t.ViTConfig(**VISION)),
        t.ViTImageProcessor(size={"height": 32, "width": 32}),
        lambda model, pixels: model.vit(pixels).last_hidden_state[:, 0],
    ),
    "resnet": lambda t: (
        t.ResNetForImageClassification(t.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])),
        t.ConvNextImageProcessor(size={"shortest_edge": 32}),
        lambda model, pixels: model.resnet(pixels).pooler_output.flatten(1),
    ),
    "dinov2": lambda t: (
        t.Dinov2Model(t.Dinov2Config(**VISION)),
        t.BitImageProcessor(**CROPPED),
        lambda model, pixels: model(pixels).pooler_output,
    ),
}


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (3, 6, 9, 3), dtype=np.uint8)):
        Image.fromarray(pixels).resize((90, 60)).save(folder / f"{number}.png")
    return folder


def opened(photos):
    return [Image.open(path).convert("RGB") for path in sorted(photos.iterdir())]


def saved(kind, folder):
    model, processor, vectors = KINDS[kind](transformers)
    model.eval().save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor, vectors


@pytest.mark.parametrize("kind", KINDS)
def test_a_transformers_model_keeps_its_own_preprocessing_and_is_found_again(kind, photos, tmp_path, capfd):
    model, processor, vectors = saved(kind, tmp_path / kind)
    capfd.readouterr()
    state = lambda: (  # noqa: E731
        torch.get_rng_state().tolist(),
        logging.getLogger("transformers").level,
        transformers.logging.is_progress_bar_enabled(),
        list(warnings.filters),
    )
    before = state()
    index = Index.build(photos, backbone=tmp_path / kind, path=tmp_path / "index", progress=True)
    assert (state(), capfd.readouterr().err) == (before, "")
    expected = vectors(model, processor(opened(photos), return_tensors="pt")["pixel_values"])
    np.testing.assert_allclose(index.embeddings, expected.detach(), atol=2e-3, rtol=2e-3)
    assert not index.fingerprint.reads_text
    worlds.paint(photos, 1)
    assert len(Index.build(photos, path=tmp_path / "index")) == 4
    saved(kind, tmp_path / kind)
    assert backbones.find(index.fingerprint) is None


def test_a_timm_model_on_the_hub_stays_at_its_revision(photos, tmp_path, monkeypatch):
    revisions, asked = ["a" * 40], []

    def download(repository, revision):
        asked.append(revision)
        return tmp_path / (revision or revisions[-1])

    monkeypatch.setattr("visualgebra.backbones.pretrained.download", download)
    model = timm.create_model("test_resnet").eval()
    timm.models.save_for_hf(model, tmp_path / revisions[0], safe_serialization=True)
    index = Index.build(photos, backbone="someone/tiny")
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    features = model.forward_features(torch.stack([transform(image) for image in opened(photos)]))
    np.testing.assert_allclose(index.embeddings, model.forward_head(features, pre_logits=True).detach(), atol=2e-3)
    assert (index.fingerprint.name, index.fingerprint.weights) == ("someone/tiny", revisions[0])

    revisions.append("b" * 40)
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path / "another machine"))
    asked.clear()
    found = backbones.find(index.fingerprint)
    tuned = found.tuned(found.network(), tmp_path / "tuned")
    np.testing.assert_array_equal(Index.build(photos, backbone=tuned).embeddings, index.embeddings)
    assert (found.fingerprint, set(asked)) == (index.fingerprint, {revisions[0]})


def test_a_model_with_a_text_tower_reads_words(photos, tmp_path):
    words = ["<|startoftext|>", "a</w>", "b</w>", "<|endoftext|>"]
    text = SMALL | {"vocab_size": 4, "bos_token_id": 0, "eos_token_id": 3, "pad_token_id": 3}
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=text, vision_config=VISION, projection_dim=8))
    tokenizer = transformers.CLIPTokenizer(vocab={word: row for row, word in enumerate(words)}, merges=[])
    processor = transformers.CLIPImageProcessor(**CROPPED)
    for part in (model.eval(), tokenizer, processor):
        part.save_pretrained(tmp_path / "clip")
    index = Index.build(photos, backbone=tmp_path / "clip")
    inputs = {**tokenizer(["a b", "b a"], return_tensors="pt"), **processor(opened(photos), return_tensors="pt")}
    cosines = (model(**inputs).logits_per_image / model.logit_scale.exp()).detach()
    np.testing.assert_allclose(index.embeddings @ embed_text(index.fingerprint, ["a b", "b a"]).T, cosines, atol=2e-3)


def test_a_models_own_code_is_never_run(photos, tmp_path):
    config = {"model_type": "novel", "auto_map": {"AutoConfig": "code.Config", "AutoModel": "code.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(VisualgebraError, match="code of its own"):
        Index.build(photos, backbone=tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_bare_transformers_module(photos, tmp_path):
    model, processor, vectors = saved("vit", tmp_path / "vit")
    assert Index.build(photos, backbone=model).embeddings.shape == (3, 16)
    index = Index.build(photos, backbone=type(model).from_pretrained(tmp_path / "vit"))
    expected = vectors(model, processor(opened(photos), return_tensors="pt")["pixel_values"])
    np.testing.assert_allclose(index.embeddings, expected.detach(), atol=2e-3, rtol=2e-3)


def module(forward, **attributes):
    made = type("Same", (torch.nn.Module,), {"forward": forward})()
    vars(made).update(attributes)
    return made


def test_modules_that_differ_only_in_an_attribute_or_in_code_have_their_own_fingerprints():
    def variants():
        scaled = lambda self, x: x.mean((2, 3)) * self.scale  # noqa: E731
        yield from (module(scaled, scale=scale) for scale in (1, 2, torch.ones(3), torch.zeros(3)))
        yield from (module(lambda self, x, n=n: x.mean((2, 3)) * n) for n in (1, 2))
        yield from (module(lambda self, x: self.pool(x, (2, 3)), pool=pool) for pool in (torch.amax, torch.amin))
        yield from (module(lambda self, x: x.mean((2, 3)), unused=each) for each in ("a", "b", np.ones(2), np.ones(3)))
        yield module(lambda self, x: x[:, :, 0, 0])
        yield module(lambda self, x: x[:, :, 0, 1])

    first, again = ([Backbone(each, size=(4, 4)).fingerprint for each in variants()] for _ in range(2))
    assert first == again
    assert [[one.matches(other) for other in first] for one in first] == np.eye(len(first), dtype=bool).tolist()


def test_a_module_still_matches_what_the_first_release_stored(photos, tmp_path):
    sample = Index.open(worlds.__file__.replace("worlds.py", "storage/samples/v1/index"))
    sample.fingerprint.require(worlds.tiny_backbone().fingerprint, ours="the sample", theirs="the module")
    assert not replace(sample.fingerprint, weights="0" * 32).matches(worlds.tiny_backbone().fingerprint)


def test_a_tuned_resnet18_of_the_first_release_still_opens(pretrained, tmp_path):
    """That release stored the state of transformers' ResNetModel."""
    config = transformers.ResNetConfig(layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512])
    model, pixels = transformers.ResNetModel(config), torch.randn(4, 3, 32, 32)
    model.train()(pixels)  # so that no two batch norms are alike
    weights = save(model.state_dict(prefix="model."))
    fingerprint = {"name": "resnet18-tuned", "width": 512, "weights": "0" * 32, "preprocessing": ""}
    meta = {"base": pretrained("resnet18"), "fingerprint": fingerprint}
    store.publish(tmp_path, "backbone", meta, {"network.safetensors": lambda file: file.write(weights)})
    expected = model.eval()(pixels).pooler_output.flatten(1)
    torch.testing.assert_close(backbones.resolve(tmp_path).network()(pixels), expected, atol=1e-4, rtol=1e-4)


def test_a_full_disk_is_not_blamed_on_the_network(monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("huggingface_hub.snapshot_download", full)
    with pytest.raises(VisualgebraError, match="cannot store the backbone.*No space left"):
        backbones.resolve("resnet18").network()


def test_a_partly_downloaded_model_completes_itself(pretrained, tmp_path, monkeypatch):
    whole = backbones.resolve(pretrained("dinov2-small")).files()
    part = tmp_path / whole.relative_to(whole.parents[2])
    part.mkdir(parents=True)
    for name in ("config.json", "model.safetensors"):
        (part / name).symlink_to(whole / name)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert backbones.resolve("dinov2-small").files() == part
    assert (part / "preprocessor_config.json").is_file()
