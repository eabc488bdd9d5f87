"""Drawn scenes of several objects, in which `red star` and `red AND star` are different questions."""

import io
import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from visualgebra.evaluation.drawn_objects import COLOURS, outline
from visualgebra.storage.outputs import bytes_writer, write_outputs

SHAPES = {"star": "star", "circle": "ball", "triangle": "cone", "square": "box"}  # each with its `outline`
_SIDE = 512  # drawn large and shrunk, for smooth edges


def draw_scenes(folder: str | Path, *, count: int = 60, seed: int = 0) -> Path:
    """Draw pictures of three shapes each, in three colours.

    Args:
        folder: gets `photos/`, and `truth.json` with a box for each shape, in COCO's format.
        count: how many pictures.
        seed: decides what they show.

    Returns:
        The folder.

    >>> from visualgebra import Labels
    >>> truth = Labels.read(draw_scenes("scenes", count=12) / "truth.json")
    >>> bool(truth.truth("red star").sum() < truth.truth("red AND star").sum())
    True
    """
    root, rng, files = Path(folder), np.random.default_rng(seed), {}
    images, boxes = [], list[dict[str, object]]()
    for number in range(count):
        picture = Image.new("RGB", (_SIDE, _SIDE), tuple(rng.integers(232, 248, 3).tolist()))
        for corner, shape, colour in zip(*(rng.permutation(4)[:3].tolist() for _ in range(3)), strict=True):
            points = 0.8 * np.array(outline(list(SHAPES.values())[shape], rng)) + 26 + 256 * np.array(divmod(corner, 2))
            name = list(COLOURS)[colour]
            ImageDraw.Draw(picture).polygon(points.ravel().tolist(), COLOURS[name])
            box = (np.r_[points.min(0), np.ptp(points, 0)] / 2).round().tolist()
            boxes.append({"image_id": number, "category_id": shape, "bbox": box, "attributes": {"colour": name}})
        picture.resize((_SIDE // 2, _SIDE // 2), Image.Resampling.LANCZOS).save(png := io.BytesIO(), "PNG")
        files[f"photos/{number:04}.png"] = bytes_writer(png.getvalue())
        images.append({"id": number, "file_name": f"{number:04}.png", "width": _SIDE // 2, "height": _SIDE // 2})
    truth = {
        "images": images,
        "annotations": [{"id": number, **box} for number, box in enumerate(boxes)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(SHAPES)],
    }
    files["truth.json"] = bytes_writer(json.dumps(truth).encode())
    write_outputs(root / ".visualgebra-scenes", "scenes", {}, files, ())
    return root
