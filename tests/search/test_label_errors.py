"""Labels that were spoiled on purpose are found, by predictions that did not see them."""

import json

import numpy as np
import pandas as pd
import pytest
import scene_world
import torch
import worlds
from PIL import Image
from scipy.special import expit

from visualgebra import DataError, Index, Labels, VisualgebraError
from visualgebra.errors import VisualgebraWarning
from visualgebra.scorers.solvers.corrections import refine_by_labels
from visualgebra.search.label_errors import find_suspects, write_suspects


@pytest.fixture(scope="module")
def shoes():
    return worlds.shoes(300, seed=3, noise=0.15)


def spoiled(frame):
    """Return a copy with four flipped flags and one wrong kind, and those five labels."""
    frame, wrong = frame.copy(), set()
    for row, flag in zip((3, 50, 120, 299), ("zipper", "red", "buckle", "red"), strict=True):
        frame.loc[row, flag] = 1 - frame.loc[row, flag]
        wrong.add((frame["image"][row], flag, frame[flag][row]))
    frame.loc[7, "kind"] = "boots" if frame["kind"][7] != "boots" else "clogs"
    return frame, wrong | {(frame["image"][7], frame["kind"][7], 1)}


def found(table):
    return set(zip(table["id"], table["concept"], table["label"], strict=True))


def test_each_mistake_is_one_row_and_they_come_first(shoes):
    frame, wrong = spoiled(shoes[1])
    table = worlds.quick().find_label_errors(shoes[0], Labels.from_frame(frame, **worlds.ROLES), k=12)
    assert list(table) == ["id", "concept", "label", "probability"]
    assert len(table) == 12 and found(table[:5]) == wrong
    doubt = (table["label"] - table["probability"]).abs()
    assert doubt.is_monotonic_decreasing and doubt[:5].min() > 0.8


def test_a_model_that_learned_a_label_by_heart_does_not_judge_it():
    """With more dimensions than images, any label can be fitted, and even its copy must be held out with it."""
    rng = np.random.default_rng(0)
    vectors, red = np.tile(rng.normal(size=(40, 200)), (2, 1)), np.tile(np.arange(40) % 2, 2)
    frame = pd.DataFrame({"image": [f"{at}.jpg" for at in range(80)], "red": red})
    index, labels = Index.from_embeddings(vectors, frame["image"]), Labels.from_frame(frame)
    algebra = worlds.quick(composer=None).fit(index, labels)
    assert (algebra.compile("red").predict(index) == red).all()
    assert 20 <= len(algebra.find_label_errors(index, labels, k=None)) <= 60


def test_a_model_that_saw_none_of_the_images_judges_even_a_few(shoes):
    other, truth = worlds.shoes(300, seed=4, noise=0.15)
    algebra = worlds.quick(composer=None).fit(other, Labels.from_frame(truth))
    frame, _ = spoiled(shoes[1])
    table = algebra.find_label_errors(shoes[0], Labels.from_frame(frame[:6]), k=None)
    assert found(table) == {(frame["image"][3], "zipper", frame["zipper"][3])}
    assert table["probability"][0] == pytest.approx(algebra.compile("zipper").predict_proba(shoes[0])[3, 1], abs=1e-4)


def with_second_kind(frame):
    frame = frame.copy()
    row = frame.index[frame["kind"] == "boots"][0]
    frame.loc[row, "kind"] = "boots;heels"
    return frame, frame["image"][row]


@pytest.mark.parametrize("stated", [{}, {"kind": True}])
def test_a_second_value_of_a_single_valued_column_comes_first_however_likely_it_looks(shoes, stated):
    frame, image = with_second_kind(spoiled(shoes[1])[0])
    vectors = shoes[0].embeddings.astype(float)
    vectors[shoes[0].find(image)] += 0.8 * worlds.DIRECTIONS["heels"]
    index = Index.from_embeddings(vectors, frame["image"])
    table = worlds.quick().find_label_errors(index, Labels.from_frame(frame, single_valued=stated), k=6)
    assert found(table[:1]) == {(image, "heels", 1)} and table["probability"][0] > table["probability"][1:].min()
    several = Labels.from_frame(frame, single_valued={"kind": False})
    assert image not in set(worlds.quick().find_label_errors(index, several, k=5)["id"])


def test_unknown_labels_are_no_suspects_and_a_rare_concept_is_named(shoes):
    with pytest.warns(VisualgebraWarning, match="some labels go unchecked.*: tassel$"):
        table = worlds.quick().find_label_errors(shoes[0], labels := worlds.training_labels(shoes[1]), k=10_000)
    assert set(table["id"][table["concept"] == "red"]) == set(np.array(labels.ids)[~np.isnan(labels.truth("red"))])


def test_what_cannot_be_checked_is_refused(shoes):
    labels = Labels.from_frame(shoes[1])
    with pytest.raises(DataError, match="takes 10 labelled images, not 4"):
        worlds.quick().find_label_errors(shoes[0], labels.take(np.arange(4)))
    with pytest.raises(DataError, match="nothing to check"):
        worlds.quick().find_label_errors(shoes[0], labels.only_facts())
    with pytest.raises(VisualgebraError, match="k must be"):
        worlds.quick().find_label_errors(shoes[0], labels, k=-1)


def test_the_command_lists_and_shows_them_and_its_sheet_corrects_them(shoes, cli, tmp_path):
    frame, wrong = spoiled(shoes[1])
    frame, image = with_second_kind(frame)
    frame.rename(columns={"red": "<b>red"}).to_csv(tmp_path / "labels.csv", index=False)
    shoes[0].save(tmp_path / "index")
    command = ["check", tmp_path / "index", "--labels", tmp_path / "labels.csv", "--no-adapter", "-k", 6]
    result = cli(*command, "--format", "csv", "--html", tmp_path / "doubts.html", "--out", tmp_path / "sheet.csv")
    rows = [line.split(",") for line in result.out.splitlines()[1:]]
    assert {row[0] for row in rows} == {image} | {each[0] for each in wrong}
    assert f"{image} is labelled both heels and boots" in result.err
    page = (tmp_path / "doubts.html").read_text()
    assert page.count("<li>") == 6 and "Two values of one column" in page and "<b>red" not in page

    sheet, truth = pd.read_csv(tmp_path / "sheet.csv"), Labels.from_frame(shoes[1])
    asked = zip(sheet["id"], sheet["concept"].str.removeprefix("<b>"), strict=True)
    sheet["value"] = [int(truth.select([name]).truth(concept)[0]) for name, concept in asked]
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    again = cli(*command, "--labels", tmp_path / "sheet.csv", "--format", "csv").out.splitlines()[1:]
    assert len(again) == 6 and set(sheet["id"]).isdisjoint(line.split(",")[0] for line in again)
    assert "give --labels" in cli("check", tmp_path / "index").err


def test_a_suspect_has_its_labelled_box_or_else_the_place_where_it_was_seen(tmp_path, monkeypatch):
    scene_world.use_tower(monkeypatch)
    index, _ = scene_world.scenes(60, 0, tmp_path)
    coco = json.loads((tmp_path / "scenes-0.json").read_text())
    boxes = [box | {"attributes": {}} for box in coco["annotations"]]
    first, second = next(
        pair for pair in zip(boxes[::2], boxes[1::2], strict=True) if len({b["category_id"] for b in pair}) == 2
    )
    real, first["category_id"] = first["category_id"], min({0, 1, 2} - {first["category_id"], second["category_id"]})
    (tmp_path / "wrong.json").write_text(json.dumps(coco | {"annotations": boxes}))
    suspects = find_suspects(worlds.quick(), index, Labels.read(tmp_path / "wrong.json"), 2, boxes=True)
    missed, invented = sorted(suspects, key=lambda each: each.label)
    corners = np.array([*first["bbox"][:2], *np.add(first["bbox"][:2], 3)]) / 7
    assert invented.boxes == {scene_world.OBJECTS[first["category_id"]]: pytest.approx(corners)}
    seen = np.array(missed.boxes[scene_world.OBJECTS[real]])
    assert (seen[:2] > corners[:2] - 0.01).all() and (seen[2:] < corners[2:] + 0.01).all()
    Image.new("RGB", (7, 7)).save(tmp_path / missed.id)
    write_suspects(tmp_path / "page.html", suspects, tmp_path)
    assert (tmp_path / "page.html").read_text().count('class="box"') == 2


def test_a_rough_fit_looks_at_fewer_images_and_is_still_calibrated():
    rng, asked = np.random.default_rng(0), []
    logits = rng.normal(-4, 2, 2000)
    truth = (rng.random(2000) < expit(logits)).astype(float)

    def features(chosen):
        asked.append(len(chosen))
        return torch.zeros(len(chosen), 1)

    for is_rough in (False, True):
        _, slope, bias = refine_by_labels(logits + 1, truth, features, 1.0, 0.03, is_rough=is_rough)
        assert expit(slope * (logits + 1) + bias).mean() == pytest.approx(truth.mean(), rel=0.2)
    assert asked[1] < asked[0] / 2
