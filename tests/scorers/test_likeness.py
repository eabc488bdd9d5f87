"""Example images as concepts."""

import pickle
import shutil

import numpy as np
import pytest
import scene_world
import worlds
from PIL import Image

from visualgebra import Algebra, Index, Like, VisualgebraError, parse
from visualgebra.common.metrics import average_precision


@pytest.mark.parametrize("method", ["exact", "independent", "neural"])
def test_an_example_finds_its_kind_and_mixes_with_concepts(world, method):
    boots = world.truth.truth("leather boots AND zipper") == 1
    example = world.test.ids[int(boots.argmax())]
    alike = world.algebra.compile(Like(example), method=method).search(world.test, k=11)
    assert (alike.ids[0], alike.probabilities[0] > 0.99) == (example, True)
    assert world.truth.select(alike.ids).truth("boots OR leather").mean() > 0.8
    others = world.algebra.compile(f'like="{example}" AND NOT leather', method=method)
    assert not world.truth.select(others.search(world.test, known=world.truth).ids).truth("leather").any()


@pytest.mark.parametrize("shared_part", [0, 30])
def test_probabilities_spread_alike_in_a_broad_folder_and_a_narrow_one(shared_part):
    rng = np.random.default_rng(0)
    vectors = np.repeat(rng.normal(size=(20, 64)), 20, 0) + rng.normal(0, 0.5, (400, 64)) + shared_part
    chances = Algebra().compile(Like("0")).predict_proba(Index.from_embeddings(vectors, range(400)))[:, 1]
    assert chances[:20].min() > 0.5 > chances[20:].max()


def test_an_example_by_id_by_path_or_from_outside(tmp_path, monkeypatch):
    folder = worlds.paint(tmp_path / "photos", 12)
    index = Index.build(folder, backbone=worlds.tiny_backbone())
    shutil.copy(folder / "0003.png", tmp_path / "Mine.png")
    (tmp_path / "other").mkdir()
    shutil.copy(folder / "0005.png", tmp_path / "other" / "0003.png")
    monkeypatch.chdir(tmp_path)

    def best(image):
        return Algebra().compile(Like(image)).search(index).ids[0]

    assert {best(image) for image in ["0003.png", "photos/0003.png", folder / "0003.png", "Mine.png"]} == {"0003.png"}
    assert best("other/0003.png") == "0005.png"
    with pytest.raises(VisualgebraError, match="no file"):
        best("gone/0003.png")


def test_a_box_finds_its_object_without_what_stood_beside_it(tmp_path):
    index, truth = scene_world.scenes(150, 0, tmp_path)
    row = int(np.nanargmax(truth.truth("dog AND car")))
    corners = truth.boxes.corners[(truth.box_truth("dog") == 1) & (truth.boxes.rows == row)][0]
    boxed = f"{truth.ids[row]}@{':'.join(f'{100 * side:.0f}' for side in corners)}"
    rest = truth.truth("NOT (dog AND car)") == 1

    def finds_dogs(example):
        scores = Algebra().compile(f"like={example}").decision_function(index)
        return average_precision(truth.truth("dog")[rest], scores[rest])

    assert finds_dogs(boxed) > finds_dogs(truth.ids[row]) + 0.15
    assert pickle.loads(pickle.dumps(Like(boxed))) == parse(str(Like(boxed))) != Like(truth.ids[row])


def test_with_no_regions_the_box_is_cut_out(tmp_path):
    folder = worlds.paint(tmp_path / "photos", 30)
    with Image.open(folder / "0003.png") as example:
        Image.new("RGB", (16, 16), example.getpixel((15, 0))).save(folder / "plain.png")
    index = Index.build(folder, backbone=worlds.tiny_backbone())
    assert Algebra().compile(Like("0003.png@50:0:100:50")).search(index).ids[0] == "plain.png"


@pytest.mark.parametrize("box", ["1:2:3", "50:0:40:90", "0:0:101:50", "0:9:50:9"])
def test_a_box_must_lie_in_the_picture(box):
    with pytest.raises(VisualgebraError, match="left:top:right:bottom"):
        Like(f"a.jpg@{box}")
