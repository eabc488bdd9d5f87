"""A small image set that needs no download: drawn objects with colours, textures and states."""

from __future__ import annotations

import csv
import io
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from visualgebra.storage.outputs import bytes_writer, write_outputs

OBJECTS = ("ball", "box", "star", "cone")
TEXTURES = ("plain", "striped", "dotted")
COLOURS = {"red": (214, 48, 49), "green": (32, 160, 84), "blue": (40, 98, 218), "yellow": (238, 190, 20)}
NEVER_LABELLED = (("striped", "star"), ("dotted", "ball"))
_SIDE = 256  # drawn large and shrunk, for smooth edges
_HEADER = ("image", "object", "texture", "colour", "cracked", "outlined")


def outline(shape: str, rng: np.random.Generator) -> list[tuple[float, float]]:
    """The corners of a shape in a square of 256 pixels."""
    sides = {"ball": 60, "box": 4, "star": 10, "cone": 3}[shape]
    angles = (
        np.arange(sides) * 2 * np.pi / sides - np.pi / 2 + (np.pi / 4 if shape == "box" else 0) + rng.normal(0, 0.15)
    )
    radii = rng.uniform(0.36, 0.45) * _SIDE * (np.resize([1.05, 0.55], sides) if shape == "star" else 1)
    x, y = _SIDE / 2 + rng.uniform(-10, 10, 2)
    return list(zip(x + radii * np.cos(angles), y + radii * np.sin(angles), strict=True))


def _draw(shape: str, texture: str, colour: str, cracked: int, outlined: int, rng: np.random.Generator) -> Image.Image:
    backdrop = tuple(rng.integers(222, 245, 3).tolist())
    paint = Image.new("RGB", (_SIDE, _SIDE), tuple((COLOURS[colour] + rng.integers(-16, 16, 3)).tolist()))
    pen, gap = ImageDraw.Draw(paint), int(rng.integers(26, 34))
    for x in range(-_SIDE, _SIDE, gap) if texture == "striped" else ():
        pen.line([(x, 0), (x + _SIDE, _SIDE)], "white", 8)
    for x, y in product(range(0, _SIDE, gap), repeat=2) if texture == "dotted" else ():
        pen.ellipse([x, y, x + 13, y + 13], "white")
    if cracked:
        pen.line([(_SIDE / 2 + (-1) ** step * rng.uniform(8, 22), step * 32) for step in range(9)], (30, 30, 30), 8)
    corners, mask = outline(shape, rng), Image.new("L", paint.size)
    ImageDraw.Draw(mask).polygon(corners, 255)
    image = Image.composite(paint, Image.new("RGB", paint.size, backdrop), mask)
    if outlined:
        ImageDraw.Draw(image).line([*corners, *corners[:2]], "black", 9, joint="curve")
    return image.resize((_SIDE // 2, _SIDE // 2), Image.Resampling.LANCZOS)


def draw_objects(folder: str | Path, *, count: int = 480, seed: int = 0) -> Path:
    """Draw a small labelled image set, which needs no download.

    No striped star and no dotted ball is labelled. A picture that is already there as drawn is not touched, and a
    file that this did not write, or that has been edited, is never replaced.

    Args:
        folder: gets `photos/`, `truth.csv` for all of them and `labels.csv` for about half.
        count: how many pictures.
        seed: decides what they show.

    Returns:
        The folder.

    >>> len(list(draw_objects("drawn", count=3).glob("photos/*.png")))
    3
    """
    root, rng, files = Path(folder), np.random.default_rng(seed), {}
    kinds = list(product(OBJECTS, TEXTURES))
    truth, labels = [], []
    for number in range(count):
        shape, texture = kinds[number % len(kinds)]
        looks = (shape, texture, str(rng.choice(list(COLOURS))), int(rng.random() < 0.35), int(rng.random() < 0.4))
        name, png = f"{number:04}.png", io.BytesIO()
        _draw(*looks, rng).save(png, "PNG")
        files[f"photos/{name}"] = bytes_writer(png.getvalue())
        truth.append((name, *looks))
        if number < 0.6 * count and (texture, shape) not in NEVER_LABELLED:
            labels.append(truth[-1])
    for name, rows in (("truth.csv", truth), ("labels.csv", labels)):
        csv.writer(text := io.StringIO()).writerows([_HEADER, *rows])
        files[name] = bytes_writer(text.getvalue().encode())
    ledger = root / ".visualgebra-demo"  # 0.1.0's demo left it empty
    write_outputs(ledger, "demo", {}, files, files if ledger.is_file() and not ledger.stat().st_size else ())
    return root
