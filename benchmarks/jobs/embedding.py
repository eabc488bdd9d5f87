"""Embedding photos: the first index, beside the loop that anyone would write. Loading a network is off the clock."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import imagecodecs
import numpy as np
import onnxruntime
import pi_heif
import pillow_heif
import torch
from PIL import Image, ImageFilter, ImageOps
from torchvision import transforms

from jobs import inputs
from jobs.race import Race, Races, job, measure
from visualgebra import Backbone, Index
from visualgebra.backbones.backbone import resolve
from visualgebra.export.onnx_file import serialised

Run = Callable[[torch.Tensor], np.ndarray]  # a network, from normalised pixels to vectors
PLAIN, BATCH = "a plain transformers loop", 16
_SIZE, _DISTINCT = (4032, 3024), 4  # of a phone's photos. More of them are copies with other last bytes
_KINDS, _LEAST = ("JPEGs", "HEICs"), 0.95  # the least cosine with the loop, which ignores the colour profile
_P3 = {"whitepoint": (0.3127, 0.329, 1), "primaries": (0.68, 0.32, 1, 0.265, 0.69, 1, 0.15, 0.06, 1), "gamma": 2.2}


def scenes(count: int) -> list[Path]:
    return sorted((inputs.folders.data / "scenes" / "photos").iterdir())[:count]


def filled(folder: Path, files: Sequence[Path]) -> Path:
    folder.mkdir()
    for number, file in enumerate(files):  # an empty box, which each decoder passes over, makes a file unlike any other
        (folder / f"{number:04}{file.suffix}").write_bytes(file.read_bytes() + b"\0\0\0\x0cfree%04d" % number)
    return folder


@cache
def phone_photo(number: int) -> dict[str, Path]:
    """Return a photo of 12 megapixels in each format, as a phone saves it: on its side, and in Display P3.

    It is an enlarged scene. Its fine detail is that of 192 other scenes at their own size, and a sensor's noise.
    """
    first, *others = (Image.open(path).convert("RGB") for path in scenes(193 * (number + 1))[-193:])
    mosaic = Image.new("L", _SIZE)
    for at, other in enumerate(others):
        mosaic.paste(other, (256 * (at % 16), 256 * (at // 16)))
    detail = np.float32(mosaic) - np.float32(mosaic.filter(ImageFilter.BoxBlur(2)))
    grain = 0.3 * detail + 1.5 * np.random.default_rng(number).standard_normal(detail.shape, np.float32)
    enlarged = first.transpose(Image.Transpose.ROTATE_90).resize(_SIZE, Image.Resampling.BICUBIC)
    photo, exif = Image.fromarray((enlarged + grain[..., None]).clip(0, 255).astype(np.uint8)), Image.Exif()
    exif[0x0112] = 6
    about = {"exif": exif.tobytes(), "icc_profile": imagecodecs.cms_profile("rgb", **_P3)}
    jpeg, heic = (inputs.folders.shared / f"phone-{number}{end}" for end in (".jpg", ".heic"))
    photo.save(jpeg, quality=92, **about)
    about |= {"quality": 50, "tile_size": 512, "enc_params": {"preset": "ultrafast"}}
    pillow_heif.encode("RGB", _SIZE, photo.tobytes(), heic, **about)
    return dict(zip(_KINDS, (jpeg, heic), strict=True))


@cache
def loaded(name: str) -> Backbone:
    """Return a backbone whose network is loaded already, and has run."""
    backbone = resolve(name)
    ready = backbone.embedder("cpu", regions=backbone.has_regions)
    ready(np.zeros((1, 224, 224, 3), np.uint8))
    backbone.embedder = lambda device, regions: ready
    return backbone


@cache
def in_torch(name: str) -> Run:
    network = resolve(name).network()
    return torch.inference_mode()(lambda pixels: network(pixels).numpy())


@cache
def in_onnx_runtime(name: str) -> Run:
    settings, network = onnxruntime.SessionOptions(), resolve(name).network().requires_grad_(False)
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(serialised(network, {"pixels": torch.zeros(2, 3, 224, 224)}, {}), settings)
    return lambda pixels: session.run(None, {"pixels": pixels.numpy()})[0]


def loop(folder: Path, name: str, run: Run) -> np.ndarray:
    """Return the vectors of a folder's photos in float32. It finds no objects, and reads no colour profile."""
    pi_heif.register_heif_opener()
    settings, paths = resolve(name).preprocessing, sorted(folder.iterdir())
    resize = transforms.Resize(settings.size, transforms.InterpolationMode.BICUBIC)
    prepare = transforms.Compose([resize, transforms.ToTensor(), transforms.Normalize(settings.mean, settings.std)])

    def read(path: Path) -> torch.Tensor:
        ImageOps.exif_transpose(image := Image.open(path), in_place=True)
        return prepare(image if image.mode == "RGB" else image.convert("RGB"))

    batches = (paths[at : at + BATCH] for at in range(0, len(paths), BATCH))
    return np.concatenate([run(torch.stack(list(map(read, batch)))) for batch in batches])


def build(folder: Path, backbone: Backbone) -> np.ndarray:
    os.environ["VISUALGEBRA_CACHE"] = tempfile.mkdtemp(dir=folder.parent)  # so that no other index lends its vectors
    return np.asarray(Index.build(folder, backbone=backbone, device="cpu").embeddings, np.float32)


def alike(least: float) -> Callable[[np.ndarray, np.ndarray], bool]:
    return lambda ours, theirs: bool(torch.cosine_similarity(torch.tensor(ours), torch.tensor(theirs)).min() > least)


@job(8, "photos")
def small(size: int, scratch: Path) -> Races:
    folder = filled(scratch / "photos", scenes(size))
    for name in ("dinov2-small", "siglip2"):
        ours = measure(partial(build, folder, loaded(name)), keeps_result=True)
        plain = partial(loop, folder, name, in_torch(name))
        yield Race(f"`Index.build`, `{name}`, small JPEGs", ours, PLAIN, plain, aim=0.5, agree=alike(0.99))
    peer = partial(loop, folder, name, in_onnx_runtime(name))
    yield Race("the same, beside ONNX Runtime", ours, "that loop on ONNX Runtime", peer, aim=1, agree=alike(0.99))

    index = partial(Index.build, backbone=loaded("dinov2-small"), device="cpu")
    first = measure(partial(index, folder))
    renamed = partial(index, shutil.move(folder, scratch / "renamed"))
    yield Race("`Index.build`, of a renamed folder", renamed, "its first index", first, aim=0.1)


@job(4, "photos")
def large(size: int, scratch: Path) -> Races:
    for kind in _KINDS:
        folder = filled(scratch / kind, [phone_photo(number % _DISTINCT)[kind] for number in range(size)])
        ours, plain = partial(build, folder, loaded("siglip2")), partial(loop, folder, "siglip2", in_torch("siglip2"))
        yield Race(f"`Index.build`, `siglip2`, 12-megapixel {kind}", ours, PLAIN, plain, aim=0.5, agree=alike(_LEAST))


@job(8, "photos")
def busy(size: int, scratch: Path) -> Races:
    """How many threads an embedder has is settled as it is made, so that is on the clock here."""
    folder, backbone = filled(scratch / "photos", scenes(size)), resolve("siglip2")
    network = backbone.network()
    backbone.network = lambda: network

    def on_threads(count: int) -> np.ndarray:
        torch.set_num_threads(count)
        return build(folder, backbone)

    one = measure(partial(on_threads, 1), keeps_result=True)
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count() or 1)]
    try:
        two = measure(partial(on_threads, 2), keeps_result=True)
    finally:
        for each in others:
            each.kill()
            each.wait()
    yield Race("`Index.build` on two threads, with each core busy", two, "one thread", one, aim=1.2, agree=alike(0.99))
