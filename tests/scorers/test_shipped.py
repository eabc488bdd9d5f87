"""The shipped nouns and operators, with the package's own weights, on pictures drawn here."""

import json
import re

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from oracles import queries
from PIL import Image, ImageDraw
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from visualgebra import Algebra, Index, Labels, QueryError, VisualgebraError, to_dnf
from visualgebra.backbones import text
from visualgebra.common.objects import ious
from visualgebra.index.regions import unpack
from visualgebra.language.counts import Quantity
from visualgebra.scorers import shipped
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.solvers.corrections import fit_to_labels, refine_by_labels

PAINTS = {"red": (210, 30, 30), "blue": (30, 60, 200), "green": (30, 150, 50), "yellow": (240, 210, 20)}
SIDE = 224


def clock(draw, x, y, size):
    draw.ellipse([x - size, y - size, x + size, y + size], "white", "black", max(2, size // 9))
    for angle in np.arange(12) * np.pi / 6:
        dx, dy = size * np.cos(angle), size * np.sin(angle)
        draw.line([x + 0.68 * dx, y + 0.68 * dy, x + 0.82 * dx, y + 0.82 * dy], "black", 2)
    draw.line([x, y - 0.6 * size, x, y, x + 0.4 * size, y + 0.15 * size], "black", max(2, size // 12))


def umbrella(draw, x, y, size, paint):
    draw.pieslice([x - size, y - size, x + size, y + 0.8 * size], 180, 360, paint, "black")
    draw.line([x, y - 0.1 * size, x, y + 0.8 * size], "black", 3)
    draw.arc([x - 0.3 * size, y + 0.65 * size, x, y + 0.95 * size], 0, 180, "black", 3)


def layouts():
    """Each picture's objects: a noun, its centre, half its size and its colour."""
    for colour in PAINTS:
        for near, far in ((55, 168), (168, 55)):
            yield [("umbrella", near, 112, 42, colour), ("clock", far, 112, 36, None)]
            yield [("umbrella", 112, near, 42, colour), ("clock", 112, far, 36, None)]
    for size in (85, 100):
        yield [("clock", 112, 112, size, None)]
    for count in (2, 3, 4):
        yield [("clock", 56 + 112 * (at % 2), 56 + 112 * (at // 2), 40, None) for at in range(count)]
    for colour in ("red", "blue", "green"):
        yield [("umbrella", 112, 112, 90, colour)]


@pytest.fixture(scope="module")
def drawn(tmp_path_factory, pretrained):
    folder, images, boxes = tmp_path_factory.mktemp("drawn"), [], []
    for number, objects in enumerate(layouts()):
        draw = ImageDraw.Draw(picture := Image.new("RGB", (SIDE, SIDE), (205, 200, 195)))
        for noun, x, y, size, colour in objects:
            umbrella(draw, x, y, size, PAINTS[colour]) if colour else clock(draw, x, y, size)
            box = {
                "image_id": number,
                "category_id": int(noun == "clock"),
                "bbox": [x - size, y - size, *[2 * size] * 2],
            }
            boxes.append({"id": len(boxes), **box, "attributes": {"colour": colour or "white"}})
        picture.save(folder / f"{number:02}.png")
        images.append({"id": number, "file_name": f"{number:02}.png", "width": SIDE, "height": SIDE})
    categories = [{"id": 0, "name": "umbrella"}, {"id": 1, "name": "clock"}]
    (folder / "truth.json").write_text(json.dumps({"images": images, "categories": categories, "annotations": boxes}))
    return Index.build(folder, backbone=pretrained("siglip2")), Labels.read(folder / "truth.json")


@pytest.fixture(scope="module")
def algebra(drawn):
    return Algebra().fit(drawn[0])


def chances(algebra, index, query):
    return algebra.compile(query).predict_proba(index)[:, 1]


@pytest.mark.parametrize(
    "query",
    [
        "clock",
        "red umbrella",
        "blue umbrella",
        "yellow umbrella",
        "count(clock) >= 2",
        "close-up clock",
        "umbrella left of clock",
        "umbrella below clock",
    ],
)
def test_it_ranks_with_no_labels_and_passes_most_of_the_matches(query, drawn, algebra):
    (index, labels), found = drawn, chances(algebra, drawn[0], query)
    truth = labels.select(index.ids).truth(query)
    assert roc_auc_score(truth, found) > 0.9
    assert np.median(found[truth == 1]) > 0.5 > np.median(found[truth == 0])


def test_a_shade_follows_its_colour(drawn, algebra):
    blue = drawn[1].truth("blue umbrella")
    assert roc_auc_score(blue, chances(algebra, drawn[0], "dark blue umbrella")) > 0.9


def test_common_words_need_no_text_tower(drawn, monkeypatch):
    monkeypatch.setattr(text, "embed_text", lambda *_: pytest.fail("the text tower was asked"))
    query = "animals AND red cars AND NOT close-up people AND count(sofa) = 2 AND dog on bed AND green tree"
    assert chances(Algebra().fit(drawn[0]), drawn[0], query).max() < 0.01


def test_the_forms_of_a_noun_have_one_score_which_the_bare_word_lacks(drawn, algebra):
    index, bare = drawn[0], Algebra(pretrained=False).fit(drawn[0])
    np.testing.assert_array_equal(chances(algebra, index, "clocks"), chances(algebra, index, "clock"))
    assert not np.allclose(*(each.decision_function(index, "clock") for each in (bare, algebra)), atol=0.1)
    assert algebra.compile("red umbrella").calibrated and not bare.compile("red umbrella").calibrated


@pytest.mark.parametrize("query", ["shoe", "wooden box"])
def test_a_word_is_recalibrated_on_everyday_photos_and_not_on_plain_pictures(query, drawn, algebra):
    index, bare = drawn[0], Algebra(pretrained=False).fit(drawn[0])
    direction = algebra.model_.concepts.words.weights["everyday"].numpy()

    def gap(logit):
        """How far the two models differ, once each picture is moved to this logit of being an everyday photo."""
        missing = logit - index.embeddings @ direction[:-1] - direction[-1]
        whole = index.embeddings + np.outer(missing, direction[:-1]) / np.square(direction[:-1]).sum()
        whole /= np.linalg.norm(whole, axis=1, keepdims=True)
        moved = Index(whole, index.ids, index.fingerprint, regions=index.regions, columns=index.columns)
        return np.abs(algebra.decision_function(moved, query) - bare.decision_function(moved, query)).mean()

    assert gap(-10) < 0.01 and gap(10) > 0.3


def test_labels_move_a_shipped_noun_less_than_they_move_a_bare_word():
    rng = np.random.default_rng(0)
    beliefs, features = rng.normal(-1, 2, 200), torch.from_numpy(rng.normal(0, 0.2, (200, 30))).float()
    truth = (rng.random(200) < expit(beliefs + 4 * features[:, 0].numpy())).astype(float)
    free, held = (
        solve(beliefs, truth, features.__getitem__, 1, 0.03)[0] for solve in (fit_to_labels, refine_by_labels)
    )
    assert 0 < held[0] < 0.6 * free[0]


def test_a_count_is_one_distribution(drawn, algebra):
    cases = [*(f"count(clock) = {number}" for number in range(5)), "count(clock) >= 5"]
    found = np.array([chances(algebra, drawn[0], case) for case in cases])
    np.testing.assert_allclose(found.sum(0), 1, atol=1e-5)
    np.testing.assert_allclose(found[0], chances(algebra, drawn[0], "NOT clock"), atol=1e-6)
    with pytest.raises(QueryError, match="above 4 cannot be told"):
        algebra.compile("count(clock) = 7")


@pytest.mark.parametrize("thing", ["clock", "clock[area > 0.01]", "clock OR giraffe"])
def test_the_true_number_passes_a_half(thing, drawn, algebra):
    for number in (1, 2, 3):
        shown = drawn[1].truth(f"count(clock) = {number}", drawn[0]) == 1
        assert np.median(chances(algebra, drawn[0], f"count({thing}) = {number}")[shown]) > 0.5


def test_a_small_object_has_its_own_colour_and_not_its_neighbours(algebra, pretrained, tmp_path):
    pairs = [("red", "blue"), ("blue", "red"), ("green", "yellow"), ("yellow", "green")]
    for own, other in pairs:
        draw = ImageDraw.Draw(picture := Image.new("RGB", (SIDE, SIDE), (205, 200, 195)))
        draw.rectangle([0, 0, 140, SIDE], PAINTS[other])
        umbrella(draw, 182, 112, 30, PAINTS[own])
        picture.save(tmp_path / f"{own}.png")
    index = Index.build(tmp_path, backbone=pretrained("siglip2"))
    for own, other in pairs:
        right, wrong = (chances(algebra, index.select([f"{own}.png"]), f"{each} umbrella") for each in (own, other))
        assert right > 3 * wrong


def test_colours_compete_with_no_shipped_weights(drawn):
    found, red = (
        chances(Algebra(pretrained=False).fit(drawn[0]), drawn[0], "red umbrella"),
        drawn[1].truth("red umbrella"),
    )
    assert np.median(found[red == 1]) > 0.5 > 5 * found[red == 0].max()


ATOMS = ["clock", "red umbrella", "count(clock) >= 2", "count(clock) >= 3", "umbrella left of clock", "close-up clock"]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(query=queries(list("abcdef")))
def test_the_laws_of_exact_hold(query, drawn, algebra):
    query = query.substitute(dict(zip("abcdef", ATOMS, strict=True)))
    found = chances(algebra, drawn[0], query)
    np.testing.assert_allclose(found + chances(algebra, drawn[0], ~query), 1, atol=1e-5)
    np.testing.assert_allclose(found, chances(algebra, drawn[0], to_dnf(query)), atol=1e-5)


@pytest.mark.parametrize("query", ["clock next to umbrella", "clock hanging over an umbrella"])
def test_a_longer_text_never_exceeds_its_nouns(query, drawn, algebra):
    found = chances(algebra, drawn[0], query)
    assert (found <= chances(algebra, drawn[0], "clock AND umbrella") + 1e-6).all() and found.max() > 0.3


def test_orange_is_a_colour_before_a_noun(algebra, pretrained, tmp_path):
    draw = ImageDraw.Draw(picture := Image.new("RGB", (SIDE, SIDE), (205, 200, 195)))
    umbrella(draw, 112, 112, 90, (250, 130, 10))
    picture.save(tmp_path / "orange.png")
    index = Index.build(tmp_path, backbone=pretrained("siglip2"))
    assert "fruit" in algebra.compile("orange").notes[0]
    assert chances(algebra, index, "orange umbrella") > 0.5 > 5 * chances(algebra, index, "orange")


def test_boxes_refine_the_operators_and_a_saved_model_keeps_its_scores(drawn, algebra, tmp_path, monkeypatch):
    (index, labels), taught = drawn, Algebra(composer=None, adapter=False).fit(*drawn)
    assert "clock" in taught.model_.scorers[Quantity].calibration.offsets
    query = "count(clock) >= 2 OR close-up umbrella OR green umbrella above clock"
    expected = chances(taught, index, query)
    assert roc_auc_score(labels.truth(query), expected) > 0.9
    taught.save(tmp_path)
    monkeypatch.setattr(shipped, "shipped_file", lambda fingerprint: None)
    np.testing.assert_allclose(chances(Algebra.load(tmp_path), index, query), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["clock", *(f"query: {atom}" for atom in ATOMS[1:])])
def test_an_answer_refines_a_shipped_module_and_is_stored_with_it(drawn, algebra, tmp_path, monkeypatch, name):
    index, query = drawn[0], name.removeprefix("query: ")
    before = chances(algebra, index, query)
    row = int(np.abs(before - 0.5).argmin())
    (tmp_path / "answers.csv").write_text(f"id,concept,value\n{index.ids[row]},{name},0\n")
    taught = algebra.update(index, Labels.read(tmp_path / "answers.csv"), name)
    after = chances(taught, index, query)
    assert after[row] < before[row]
    assert np.corrcoef(before, after)[0, 1] > 0.95
    assert taught.compile(query).calibrated == algebra.compile(query).calibrated
    np.testing.assert_allclose(*(chances(each, index, "umbrella") for each in (taught, algebra)), atol=1e-6)
    taught.save(tmp_path / "model")
    monkeypatch.setattr(shipped, "shipped_file", lambda fingerprint: None)
    np.testing.assert_allclose(chances(Algebra.load(tmp_path / "model"), index, query), after, atol=1e-6)


def test_an_explanation_has_the_operators_own_value(drawn, algebra):
    lines = {line.label: line for line in algebra.compile("red umbrella").explain(drawn[0], "00.png").lines}
    own = lines["red umbrella, given umbrella"].probability
    assert own * lines["umbrella"].probability == pytest.approx(lines["red umbrella"].probability)
    assert lines["umbrella"].box[2] < 0.6


def test_the_objects_are_the_drawn_ones_and_a_count_shows_each(drawn, algebra):
    (index, labels), image = drawn, "19.png"  # of three clocks
    true = labels.boxes.corners[labels.boxes.rows == labels.ids.index(image)]
    classifier = algebra.compile("count(clock) >= 2")
    found = classifier.objects(index, min_probability=0.5).query("id == @image")
    assert list(found.columns) == ["id", "thing", "probability", "left", "top", "right", "bottom"]
    assert set(found.thing) == {"clock"} and found.probability.is_monotonic_decreasing
    counted = [box for name, box in classifier.explain(index, image).boxes.items() if name.startswith("clock #")]
    shown = classifier.search(index.select([image]), k=1)
    assert 'title="count(clock) &gt;= 2 #3"' in shown._repr_html_()
    for boxes in (found.iloc[:, 3:].to_numpy(), counted, list(shown.boxes[0].values())):
        assert len(boxes) == 3 and (ious(true, np.array(boxes)).max(1) > 0.5).all()


def test_a_relation_shows_its_pair(drawn, algebra):
    (boxes,) = algebra.compile("umbrella left of clock").search(drawn[0].select(["00.png"]), k=1).boxes
    assert boxes["umbrella left of clock"][2] < 0.55 and boxes["umbrella left of clock #2"][0] > 0.45


def test_a_count_is_not_calibrated_on_truth_that_is_all_on_one_side(drawn):
    index, labels = drawn
    single = labels.select(labels.ids[:18])
    assert Algebra(composer=None, adapter=False).fit(index, single).model_.scorers[Quantity].calibration == (1, 0, {})


def test_a_photo_takes_under_24_kb(drawn):
    index = drawn[0]
    assert sum(each.nbytes for each in (index.embeddings, *index.row_arrays().values())) < 24_000 * len(index)


def test_describe_names_the_colour_and_the_noun(drawn, algebra):
    best = algebra.describe(drawn[0], drawn[0].ids[-3:], k=1)
    assert list(best["attribute"] + " " + best["object"]) == ["red umbrella", "blue umbrella", "green umbrella"]
    assert best["probability"][0] == pytest.approx(chances(algebra, drawn[0], "red umbrella")[-3], abs=1e-3)


def test_one_vector_holds_nouns_and_refuses_the_rest_by_name(drawn, algebra):
    logits = algebra.compile("umbrella AND NOT clock", method="neural").decision_function(drawn[0])
    assert roc_auc_score(drawn[1].truth("umbrella AND NOT clock"), logits) > 0.9
    for query in ("count(clock) >= 2", "umbrella left of clock"):
        with pytest.raises(QueryError, match=f"one hyperplane cannot hold {re.escape(query)}"):
            algebra.compile(query, method="neural").decision_function(drawn[0])
    whole = Index.from_embeddings(drawn[0].embeddings, drawn[0].ids, backbone="siglip2")
    with pytest.raises(QueryError, match=r"count\(clock\) needs each image's regions"):
        chances(algebra, whole, "count(clock) >= 2")


def test_a_file_that_holds_no_algebra_is_refused(drawn, tmp_path):
    (tmp_path / "mine").write_text("no tensors")
    with pytest.raises(VisualgebraError, match="cannot read the pretrained algebra"):
        Algebra(pretrained=tmp_path / "mine").fit(drawn[0])


def test_the_command_can_leave_it_out(drawn, cli):
    found = [
        cli("search", drawn[0].folder, "clock", "--backbone", "siglip2", *flag) for flag in ([], ["--no-pretrained"])
    ]
    assert ["uncalibrated" in each.err for each in found] == [False, True]
    assert found[0].out != found[1].out


EXPORTED = {
    "colour": "red umbrella",
    "shade": "dark blue umbrella",
    "size": "close-up clock",
    "count": "count(clock) = 2",
    "relation": "umbrella above clock",
    "text": "clock hanging over an umbrella",
}


@pytest.fixture(scope="module")
def vectors(drawn):
    index = drawn[0]
    arrays = {"embeddings": index.embeddings, "regions": unpack(index.regions), **index.columns}
    arrays["colours"] = arrays["colours"] / 255
    return {name: torch.tensor(each).float() for name, each in arrays.items()}


@pytest.mark.parametrize("query", EXPORTED.values())
def test_each_operator_runs_on_any_device_and_has_a_gradient(query, drawn, algebra, vectors):
    module, regions = algebra.compile(query).to_module(regions=True), vectors["regions"].clone().requires_grad_()
    logits = module(**vectors | {"regions": regions})
    np.testing.assert_allclose(logits.detach().sigmoid(), chances(algebra, drawn[0], query), atol=1e-3)
    logits.sum().backward()
    assert regions.grad.isfinite().all() and regions.grad.any()
    meta = torch.device("meta")  # it holds no numbers, so nothing there can fall back to NumPy
    assert module.to(meta)(**{name: each.to(meta) for name, each in vectors.items()}).device == meta
    assert {each.device for each in Images.of(drawn[0], slice(0, 5), meta).run(module.queries[0].leaves)} == {meta}


@pytest.mark.parametrize("with_boxes", [False, True])
def test_one_onnx_file_holds_every_operator(with_boxes, drawn, algebra, vectors, tmp_path):
    named = EXPORTED
    if with_boxes:
        algebra, named = Algebra(composer=None, adapter=False).fit(*drawn), {"taught": "red umbrella"}
    algebra.to_onnx(path := tmp_path / "all.onnx", named, inputs="embeddings")
    wanted = np.stack([chances(algebra, drawn[0], query) for query in named.values()], 1)
    assert np.ptp(wanted, axis=0).min() > 0.2
    session = onnxruntime.InferenceSession(path)
    for rows in (slice(None), slice(1)):
        (logits,) = session.run(None, {name: each[rows].numpy() for name, each in vectors.items()})
        np.testing.assert_allclose(expit(logits), wanted[rows], atol=1e-3)


def test_torch_export_takes_the_operators_with_the_backbone(drawn, algebra):
    query, rows = "red umbrella left of clock OR count(clock) >= 2 OR close-up clock", [0, 4, 16, 18]
    module = algebra.compile(query).to_module("pixels")
    pixels = module.read(drawn[0].folder / drawn[0].ids[row] for row in rows)
    program = torch.export.export(module, (pixels[:2],), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    # The index was embedded in 8 or 16 bits, and stores its regions in 4.
    np.testing.assert_allclose(program.module()(pixels).sigmoid(), chances(algebra, drawn[0], query)[rows], atol=0.1)


def test_an_onnx_file_without_regions_refuses_a_count_by_name(algebra, tmp_path):
    with pytest.raises(QueryError, match=r"count\(clock\) needs each image's regions"):
        algebra.compile("count(clock) >= 2").to_onnx(tmp_path / "two.onnx", inputs="embeddings", regions=False)
