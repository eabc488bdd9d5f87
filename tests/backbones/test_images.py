import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import worlds
from PIL import Image

from visualgebra import Index, VisualgebraError
from visualgebra.backbones import backbone as backbones
from visualgebra.backbones import decoding, devices
from visualgebra.backbones.decoding import read_pixels
from visualgebra.backbones.images import list_images

COLOURS = np.array([[[200, 30, 30], [30, 160, 60]], [[255, 255, 255], [20, 40, 200]]], np.uint8)
PICTURE = Image.fromarray(COLOURS).resize((96, 64), Image.Resampling.NEAREST)


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    PICTURE.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif, quality=95)


def transparent(path):
    pixels = np.array(PICTURE.convert("RGBA"))
    pixels[32:, :48] = 0
    Image.fromarray(pixels).save(path)


WRITERS = {
    "rotated.jpg": rotated,
    "clear.png": transparent,
    "cmyk.JPEG": lambda path: PICTURE.convert("CMYK").save(path, quality=95),
    "large.jpg": lambda path: PICTURE.resize((3000, 2000), Image.Resampling.NEAREST).save(path),
    "webp.jpg": lambda path: PICTURE.save(path, "WEBP", lossless=True),
    "palette.gif": PICTURE.save,
    "phone.heic": lambda path: shutil.copy(Path(__file__).with_name("phone.heic"), path),
    "web.avif": PICTURE.save,
    "scan.tiff": PICTURE.save,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_decodes_as_a_person_sees_it(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert list(list_images(tmp_path).files) == [name]
    np.testing.assert_allclose(read_pixels(tmp_path / name, (32, 32))[8::16, 8::16].astype(int), COLOURS, atol=8)


def test_sixteen_bits_are_scaled_not_clipped(tmp_path):
    Image.fromarray(np.full((8, 8), 257 * 100, np.uint16)).save(tmp_path / "a.png")
    assert (read_pixels(tmp_path / "a.png", (4, 4)) == 100).all()


def test_shared_cases(shared):
    index = Index.build(shared / "cases" / "images", backbone=worlds.tiny_backbone())
    assert {name.split("/")[0] for name in index.ids} == {"colour", "grey"}
    assert sorted(index.skipped) == sorted(f"broken/{path.name}" for path in (shared / "cases/images/broken").iterdir())
    for name, vector in zip(index.ids, index.embeddings, strict=True):
        np.testing.assert_allclose(
            vector, index.select([f"{name.split('/')[0]}/reference.png"]).embeddings[0], atol=0.06
        )


def test_odd_names_and_links_that_loop(tmp_path):
    names = ["z/deep/a b.png", "-rf.png", "new\nline.png", "<b>靴.png", os.fsdecode(b"caf\xe9.png")]
    for name in [*names, ".hidden/a.png", "._fork.png"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        PICTURE.save(tmp_path / name)
    (tmp_path / "z/deep/up").symlink_to(tmp_path)
    (tmp_path / "alias").symlink_to(tmp_path / "z")
    (tmp_path / "self.png").symlink_to(tmp_path / "self.png")
    os.mkfifo(tmp_path / "pipe.png")
    index = Index.build(tmp_path, backbone=worlds.tiny_backbone())
    assert (index.ids, list(index.skipped)) == (sorted(names), ["self.png"])


def test_broken_and_oversized_files_are_skipped_with_their_reasons(tmp_path, monkeypatch):
    worlds.paint(tmp_path, 2)
    PICTURE.save(tmp_path / "big.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "0000.png").read_bytes()[:60])
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "page.jpg").write_text("<html>")
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setattr(decoding, "MAX_PIXELS", 1000)
    index = Index.build(tmp_path, backbone=worlds.tiny_backbone())
    assert len(index) == 2
    assert [reason.split(":")[0] for reason in index.skipped.values()] == [
        "too large",
        "cannot be decoded",
        "an empty file",
        "not an image",
    ]


def test_no_network_is_an_error_and_never_random_weights(tmp_path, monkeypatch):
    import huggingface_hub

    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "snapshot_download", offline)
    with pytest.raises(VisualgebraError, match="cannot download the backbone google/siglip2"):
        Index.build(worlds.paint(tmp_path, 1))


@pytest.mark.parametrize("name", ["resnet18", "dinov2-small"])
def test_the_fast_path_gives_the_plain_networks_vectors(pretrained, name):
    backbone, pixels = backbones.resolve(pretrained(name)), np.array(PICTURE.resize((224, 224)))[None]
    with torch.no_grad():
        plain = backbone.network()(backbone.preprocessing(torch.from_numpy(pixels)).contiguous())
    assert plain.shape == (1, backbone.fingerprint.width)
    assert torch.cosine_similarity(plain, torch.from_numpy(backbone.embedder("cpu")(pixels))) > 0.99


def test_resnet18_gives_the_features_that_timm_does(pretrained, shared):
    folder = shared / "data" / "cub"
    rows = [line.split(",", 1)[0] for line in (folder / "labels.csv").read_text().splitlines()[1:]]
    name = next(iter(list_images(folder / "photos").files))
    ours = backbones.resolve(pretrained("resnet18")).embedder("cpu")(
        np.array(read_pixels(folder / "photos" / name, (224, 224)))[None]
    )
    assert np.corrcoef(ours[0], np.load(folder / "resnet18.npy")[rows.index(name)])[0, 1] > 0.99


def test_bfloat16_only_where_it_is_native(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False, raising=False)
    assert devices.fast_precision(torch.device("cpu")) == torch.float32
