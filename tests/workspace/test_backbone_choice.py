"""Which backbone a new folder of photos gets."""

import json

import pandas as pd
import pytest
import worlds

from visualgebra import Labels
from visualgebra.workspace.options import Options, Task
from visualgebra.workspace.workspace import Workspace

NAMES = [f"{number:04}.png" for number in range(12)]


def table(_):
    return Labels.from_frame(pd.DataFrame({"image": NAMES, "dog": [0, 1] * 6}))


def boxes(folder):
    coco = {
        "images": [{"id": at, "file_name": name, "width": 16, "height": 16} for at, name in enumerate(NAMES)],
        "categories": [{"id": 1, "name": "dog"}],
        "annotations": [{"id": at, "image_id": at, "category_id": 1, "bbox": [0, 0, 8, 8]} for at in range(6)],
    }
    (folder / "boxes.json").write_text(json.dumps(coco))
    return Labels.read(folder / "boxes.json")


@pytest.mark.parametrize(
    ("labels", "query", "backbone"),
    [(table, "dog", "dinov2-small"), (table, "dog AND NOT sofa", "siglip2"), (boxes, "dog", "siglip2")],
)
def test_boxes_and_unlabelled_words_choose_the_backbone_that_reads_text(labels, query, backbone, tmp_path):
    options = Options(worlds.paint(tmp_path / "photos", len(NAMES)))
    workspace = Workspace(options, labels(tmp_path), Task(queries=[query], only_those=True))
    assert workspace.backbone.fingerprint.name == backbone
