import numpy as np
import pandas as pd
import pytest
import worlds
from PIL import Image

from visualgebra import Algebra, Backbone, Index, Labels, VisualgebraError
from visualgebra.search import photos


@pytest.fixture(scope="module")
def painted(tmp_path_factory):
    folder = worlds.paint(tmp_path_factory.mktemp("photos"), 40)
    index = Index.build(folder, backbone=worlds.tiny_backbone())
    frame = pd.DataFrame({"image": index.ids, "red": (index.embeddings[:, 0] > 0).astype(int)})
    classifier = Algebra().fit(index, Labels.from_frame(frame)).compile("red")
    return classifier, [folder / name for name in index.ids[:4]], classifier.predict_proba(index)[:4]


FORMS = {
    "paths": list,
    "texts": lambda paths: tuple(map(str, paths)),
    "a generator": iter,
    "a column": lambda paths: pd.Series(map(str, paths), index=[9, 8, 7, 6]),
    "an array": lambda paths: np.array(list(map(str, paths))),
    "images with alpha": lambda paths: [Image.open(path).convert("RGBA") for path in paths],
    "a mixture": lambda paths: [Image.open(paths[0]), *paths[1:]],
}


@pytest.mark.parametrize("form", FORMS)
def test_photos_score_as_they_do_in_an_index(painted, form):
    classifier, paths, wanted = painted
    found = classifier.predict_proba(FORMS[form](paths), backbone=worlds.tiny_backbone())
    np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_one_photo_gives_one_row_and_a_named_backbone_is_found(painted, monkeypatch):
    classifier, paths, wanted = painted
    monkeypatch.setattr(photos, "find", lambda fingerprint: worlds.tiny_backbone())
    for photo in (paths[1], str(paths[1]), Image.open(paths[1])):
        np.testing.assert_allclose(classifier.predict_proba(photo), wanted[1:2], atol=1e-5)
    assert classifier.predict(paths).tolist() == (wanted[:, 1] > 0.5).tolist()


def test_each_mistake_is_named(painted):
    classifier, paths, _ = painted
    tiny = worlds.tiny_backbone()
    for x, backbone, cause in [
        (paths, None, "pass that as backbone="),
        (paths, Backbone(tiny.network(), name="other", size=(8, 8)), "the model comes from tiny"),
        (paths[0].parent, tiny, "is a folder"),
        ([paths[0], paths[0].with_name("gone.png")], tiny, "gone.png"),
        ([paths[0], [0.0] * 12], tiny, "not a mixture"),
    ]:
        with pytest.raises(VisualgebraError, match=cause):
            classifier.predict_proba(x, backbone=backbone)
