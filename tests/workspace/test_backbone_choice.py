"""Which backbone a folder of photos gets."""

import pandas as pd
import pytest
import worlds

from visualgebra import Algebra, Index, Labels
from visualgebra.backbones.backbone import Pretrained
from visualgebra.workspace.options import Options, Workload
from visualgebra.workspace.workspace import Workspace

LABELS = Labels.from_frame(pd.DataFrame({"image": [f"{number:04}.png" for number in range(12)], "dog": [0, 1] * 6}))


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """A folder that was last indexed with resnet18, in the cache and in a named index, and a model fitted on that."""
    tiny = worlds.tiny_backbone().embedder("cpu")
    monkeypatch.setattr(Pretrained, "embedder", lambda *_, **__: lambda pixels: tiny(pixels).repeat(64, 1)[:, :512])
    folder = worlds.paint(tmp_path / "photos", 12)
    Index.build(folder, backbone="resnet18", path=tmp_path / "index")
    Algebra(adapter=False, composer=None).fit(Index.build(folder, backbone="resnet18"), LABELS).save(tmp_path / "model")
    return folder


def chosen(folder, labels=None, query="dog", **options):
    return Workspace(Options(folder, **options), labels, Workload([query], only_those=True)).backbone.fingerprint.name


def test_the_default_depends_on_no_label_no_query_and_no_earlier_index(photos):
    assert {chosen(photos), chosen(photos, LABELS), chosen(photos, LABELS, "dog AND NOT sofa")} == {"siglip2"}


def test_a_backbone_a_model_or_a_named_index_overrules_it(photos, tmp_path):
    assert chosen(photos, LABELS, backbone="dinov2-small") == "dinov2-small"
    assert chosen(photos, model=tmp_path / "model") == "resnet18"
    assert chosen(photos, LABELS, index=tmp_path / "index") == "resnet18"
