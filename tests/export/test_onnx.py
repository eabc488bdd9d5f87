"""An ONNX file gives what the module gives, on ONNX Runtime alone."""

import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from scipy.special import expit
from torch.nn.functional import logsigmoid

from visualgebra import Index, Labels, VisualgebraError
from visualgebra.export import onnx_file
from visualgebra.index.regions import unpack

RULES = {"vehicle": "car OR bus", "alone": "vehicle AND NOT red dog", "never": "cat AND NOT cat"}
SERVICE = """
import json, sys
sys.modules.update(torch=None, visualgebra=None, onnx=None)
import numpy as np, onnxruntime
from PIL import Image

session = onnxruntime.InferenceSession(sys.argv[1])
size = json.loads(session.get_modelmeta().custom_metadata_map["size"])
pixels = np.stack([Image.open(path).convert("RGB").resize(size, Image.BICUBIC) for path in sys.argv[2:]])
print(session.run(None, {"pixels": pixels.transpose(0, 3, 1, 2).astype("float32") / 255})[0].tolist())
"""


def run(path, **inputs):
    feed = {name: np.asarray(values, np.float32) for name, values in inputs.items()}
    return onnxruntime.InferenceSession(path).run(None, feed)[0]


def about(path):
    metadata = onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map
    return {key: json.loads(value) for key, value in metadata.items()}


def test_one_file_serves_a_program_without_torch(painted, tmp_path):
    classifier, path = painted.algebra.compile("red car without dog"), tmp_path / "query.onnx"
    classifier.to_onnx(path)
    module = classifier.to_module("pixels")
    pixels = module.read(painted.paths)
    served = subprocess.run([sys.executable, "-c", SERVICE, path, *painted.paths], capture_output=True, check=True)
    assert served.stderr == b""
    np.testing.assert_allclose(json.loads(served.stdout), module(pixels), atol=1e-3)
    np.testing.assert_allclose(run(path, pixels=pixels[:1]), module(pixels[:1]), atol=1e-3)
    assert np.isnan(run(path, pixels=255 * pixels[:1])).all()
    assert (about(path)["queries"], list(tmp_path.iterdir())) == (["red car AND NOT dog"], [path])
    assert "bicubic" in about(path)["preprocessing"]
    onnx.checker.check_model(path, full_check=True)
    assert onnxruntime.InferenceSession(path).get_inputs()[0].shape == ["images", 3, 224, 224]
    assert "visualgebra/modules" not in str(onnx.load(path).graph.node)  # no path of this machine


def test_what_answers_taught_is_in_the_module_and_in_the_file(painted, tmp_path):
    parts = ["cat", "red car", "count(dog) >= 2", "car left of bus", "dog OR bus"]
    names, query = ["cat", *(f"query: {part}" for part in parts[1:])], " XOR ".join(parts[:4])
    rows = [f"{image},{name},{at % 2}\n" for name in names for at, image in enumerate(painted.index.ids[:8])]
    rows.append(f"{painted.index.ids[8]},dog,1,,0 0 0.15 0.15\n")
    (tmp_path / "answers.csv").write_text("id,concept,value,asked,object_box\n" + "".join(rows))
    taught = painted.algebra.update(painted.index, Labels.read(tmp_path / "answers.csv"), [*names, "dog"])
    assert taught.model_.corrections["dog"].objects.any()
    for part in parts:
        before, after = (each.compile(part).predict_proba(painted.index)[:, 1] for each in (painted.algebra, taught))
        assert np.abs(after - before).max() > 0.1
    classifier, index = taught.compile(query), painted.index
    classifier.to_onnx(path := tmp_path / "query.onnx", inputs="embeddings")
    logits = run(path, embeddings=index.embeddings, regions=unpack(index.regions))
    np.testing.assert_allclose(logits, classifier.decision_function(index), atol=5e-3)
    module = classifier.to_module("pixels")
    vectors = painted.network.with_regions(2 * (pixels := module.read(painted.paths)) - 1)
    np.testing.assert_allclose(module(pixels), run(path, embeddings=vectors[:, 0], regions=vectors[:, 1:]), atol=5e-3)


def test_named_queries_share_a_file_and_a_pass(painted, cli, tmp_path):
    (rules := tmp_path / "rules.txt").write_text("".join(map("{}: {}\n".format, RULES, RULES.values())))
    result = cli("export", painted.folder, "--queries", rules, "--onnx", path := tmp_path / "all.onnx")
    assert (result.status, result.out.endswith("takes pixels\n")) == (0, True), result.err
    pixels = painted.algebra.compile("car").to_module("pixels").read(painted.paths)
    tags = painted.algebra.tag(painted.index, RULES)
    np.testing.assert_allclose(expit(run(path, pixels=pixels)), tags[about(path)["names"]], atol=0.02)
    pools = [node for node in onnx.load(path).graph.node if node.op_type == "AveragePool"]
    assert sum(each.ints == [32, 32] for node in pools for each in node.attribute if each.name == "kernel_shape") == 1


def test_rules_of_the_same_shapes_keep_their_own_words(painted, tmp_path):
    shapes = ["red {} AND NOT {}", "count({}) >= 2 OR {}", "{} left of {}", "{} XOR {}"]
    rules = [shape.format(*pair) for shape in shapes for pair in (("car", "dog"), ("cat", "bus"), ("dog", "cat"))]
    rules, index = {f"rule{at}": rule for at, rule in enumerate(rules)}, painted.index
    painted.algebra.to_onnx(path := tmp_path / "rules.onnx", rules, inputs="embeddings")
    onnx.checker.check_model(path, full_check=True)
    wanted = painted.algebra.tag(index, rules)[list(rules)]
    for count in (1, 7):
        logits = run(path, embeddings=index.embeddings[:count], regions=unpack(index.regions[:count]))
        np.testing.assert_allclose(expit(logits), wanted[:count], atol=1e-3)


def test_the_command_exports_what_it_would_search(painted, cli, tmp_path):
    path = tmp_path / "dog.onnx"
    assert cli("export", painted.folder, "--no-regions", "dog", "--onnx", path).status == 0
    classifier = painted.algebra.compile("dog")
    wanted = classifier.decision_function(Index.build(painted.folder, backbone="siglip2", regions=False))
    np.testing.assert_allclose(run(path, pixels=classifier.to_module("pixels").read(painted.paths)), wanted, atol=0.01)


def test_a_file_for_embeddings_takes_the_regions_too(painted, tmp_path):
    classifier, index = painted.algebra.compile("dog OR cat"), painted.index
    classifier.to_onnx(path := tmp_path / "head.onnx", inputs="embeddings")
    logits = run(path, embeddings=12 * index.embeddings, regions=unpack(index.regions))
    np.testing.assert_allclose(logits, classifier.decision_function(index), atol=2e-3)


@pytest.mark.parametrize("method", ["exact", "neural"])
def test_unlikely_images_keep_their_logits(world, method, tmp_path):
    classifier = world.algebra.compile("(leather boots OR heels) AND NOT red", method=method)
    classifier.to_onnx(path := tmp_path / "shoes.onnx", inputs="embeddings")
    x = torch.tensor(world.test.embeddings[:200]).float() * 2.5
    wanted = classifier.to_module()(x)
    assert wanted.min() < -15
    np.testing.assert_allclose(run(path, embeddings=x), wanted, atol=1e-3)


class Functions(torch.nn.Module):
    def forward(self, x):
        log = -x.abs()
        pairs = [torch.logaddexp(log, other) for other in (log - 9, log, torch.full_like(x, -torch.inf))]
        return torch.stack([x.sigmoid(), logsigmoid(x), torch.log1p(-x.sigmoid() / 2), log.expm1(), *pairs], 1)


def test_each_function_keeps_its_precision_at_both_ends():
    x = torch.logspace(-8, 1.9, 400)
    x = torch.cat([x, -x, torch.tensor([0, torch.inf, -torch.inf])])
    found = run(onnx_file.serialised(Functions(), {"x": x[:2]}, {}), x=x)
    wanted = Functions()(x.double())
    np.testing.assert_allclose(found[:, :4], wanted[:, :4], rtol=5e-6)
    np.testing.assert_allclose(found[:, 4:], wanted[:, 4:], rtol=5e-6, atol=1e-7)


def test_only_an_earlier_export_is_replaced(world, tmp_path):
    for query in ("red", "zipper"):
        world.algebra.compile(query).to_onnx(path := tmp_path / "query.onnx", inputs="embeddings")
    model = onnx.load(path)
    model.producer_name = "someone"
    onnx.save(model, path)
    with pytest.raises(VisualgebraError, match="would be overwritten"):
        world.algebra.compile("red").to_onnx(path, inputs="embeddings")
    assert about(path)["queries"] == ["zipper"]


@pytest.mark.parametrize(
    "words, cause",
    [
        (["dog AND width > 5"], "do not hold width > 5"),
        ([], "either a QUERY or --queries"),
        (["dog", "--queries", "rules.txt"], "either a QUERY or --queries"),
        (["--queries", "rules.txt"], "do not hold height > 5"),
    ],
)
def test_what_the_command_cannot_export_is_one_error(painted, cli, words, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.txt").write_text("tall: dog AND height > 5")
    result = cli("export", painted.folder, *words, "--onnx", "out.onnx")
    assert (result.status, cause in result.err, (tmp_path / "out.onnx").exists()) == (2, True, False), result.err


def test_a_missing_extra_and_too_many_weights_are_named(painted, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_file, "_MOST_BYTES", 1000)
    with pytest.raises(VisualgebraError, match="one ONNX file holds 2"):
        painted.algebra.compile("dog").to_onnx(tmp_path / "dog.onnx")
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(VisualgebraError, match=r"pip install '.\[onnx\]'"):
        painted.algebra.compile("dog").to_onnx(tmp_path / "dog.onnx")
