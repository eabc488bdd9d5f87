"""A program that follows the manual of 0.1.0, and the queries that 0.1.0 pickled."""

import io
import json
import pickle
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sympy
import torch
from PIL import Image

import visualgebra as vg
from visualgebra import Algebra, Backbone, Composer, Concept, Index, Labels, Operators, evaluation

SAMPLES = Path(__file__).with_name("samples") / "v1"
KINDS, MATERIALS = ["boots", "clogs", "heels"], ["felt", "leather", "suede"]
ROLES = {"attribute": "material", "object": "kind"}
QUERY = "leather boots OR (red AND NOT clogs)"
LABELLED = 150


def quick(**options):
    return Algebra(**{"composer": Composer(steps=10), "operators": Operators(steps=10), "adapter": False} | options)


def auc(truth, scores):
    return evaluation.pooled_metrics(np.reshape(truth, (-1, 1)), np.reshape(scores, (-1, 1)))["auc"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """200 pictures of 2 × 2 pixels, whose twelve values show their concepts; their embeddings; and a model."""
    folder, rng = tmp_path_factory.mktemp("shop"), np.random.default_rng(0)
    frame = pd.DataFrame({"image": [f"{number:03}.png" for number in range(200)]})
    frame = frame.assign(kind=rng.choice(KINDS, 200), material=rng.choice(MATERIALS, 200))
    frame = frame.assign(red=rng.integers(0, 2, 200), zipper=rng.integers(0, 2, 200))
    shown = pd.get_dummies(frame.drop(columns="image")).to_numpy(float)
    pixels = (60 + 120 * np.pad(shown, ((0, 0), (0, 4))) + rng.normal(0, 20, (200, 12))).clip(0, 255).astype(np.uint8)
    (folder / "photos").mkdir()
    for name, values in zip(frame["image"], pixels, strict=True):
        Image.fromarray(values.reshape(2, 2, 3)).save(folder / "photos" / name)
    vectors = pixels.astype(np.float32) / 128
    np.save(folder / "e.npy", vectors)
    (folder / "ids.txt").write_text("\n".join(frame["image"]))
    pd.DataFrame({"name": frame["image"], "v": list(vectors)}).to_parquet(folder / "e.parquet")
    frame[:LABELLED].to_csv(folder / "labels.csv", index=False)
    lines = zip([*KINDS, *MATERIALS], np.eye(8), strict=False)
    (folder / "glove.txt").write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in lines))
    index = Index.from_embeddings(vectors, frame["image"], backbone=None, folder=folder / "photos")
    labels = Labels.read(folder / "labels.csv", **ROLES)
    algebra = quick().fit(index, labels)
    algebra.save(folder / "model")
    truth = Labels.from_frame(frame, **ROLES).truth(QUERY)
    return SimpleNamespace(folder=folder, frame=frame, index=index, labels=labels, algebra=algebra, truth=truth)


def test_pickled_queries_open():
    pickled = pickle.loads((SAMPLES / "queries.pickle").read_bytes())
    assert len(pickled) == 5
    for text, query in pickled:
        assert (str(query), query, hash(query)) == (text, vg.parse(text), hash(vg.parse(text)))


def test_the_language_and_the_logic(shop):
    a, b, c = map(Concept, "abc")
    assert (a & ~b) | ("c" ^ a) == vg.parse("(a AND NOT b) OR (c XOR a)")
    assert vg.Attribute("old")(b) == vg.parse("old b")
    assert isinstance(a, vg.Expression)
    assert (a.name, a.words, (a & b).operands, (a & b).with_operands([b, c])) == ("a", ("a",), (a, b), b & c)
    assert (a & ~b).evaluate({"a": True, "b": False})
    assert (a | b).to_sympy() == sympy.Or(*sympy.symbols("a b"))
    assert vg.equivalent(vg.exactly(1, a, b), vg.at_least(1, [a, b]) & vg.at_most(1, "a", "b"))
    assert vg.counterexample("a OR b", "a") == {"a": False, "b": True}
    assert vg.implies("boots", "NOT clogs", given=shop.labels)
    assert (vg.satisfiable("boots AND clogs"), vg.satisfiable("boots AND clogs", given=shop.algebra)) == (True, False)
    assert str(vg.to_cnf("a OR (b AND c)")) == "(a OR b) AND (a OR c)"
    assert str(vg.to_dnf("a AND (b OR c)")) == "a AND b OR a AND c"
    assert vg.simplify("a OR (a AND b)") == a
    size = vg.complexity("(a AND b) OR NOT a")
    assert (size.names, size.literals, size.depth, size.cnf_clauses, size.dnf_terms) == (2, 3, 2, 2, 2)
    with pytest.raises(vg.VisualgebraError):
        vg.parse("a AND")


def test_labels(shop, tmp_path):
    (tmp_path / "l.txt").write_bytes("file|tags|size\ná.jpg|red;old|big\nb.jpg|old|small\n".encode("cp1252"))
    options = {"id_column": "file", "columns": {"tags": "tags"}, "absent": "unknown", "single_valued": {"tags": False}}
    small = Labels.read(tmp_path / "l.txt", encoding="cp1252", separator="|", **options)
    assert (small.ids, sorted(small.concepts), len(small)) == (["á.jpg", "b.jpg"], ["old", "red"], 2)
    np.testing.assert_array_equal(small.truth("red"), [1, np.nan])
    frame = pd.read_csv(tmp_path / "l.txt", sep="|", encoding="cp1252")
    assert Labels.from_frame(frame, **options).checksum == small.checksum
    labels = shop.labels
    assert labels.select(["003.png"]).ids == labels.take(np.array([3])).ids == ["003.png"]
    assert len(labels.join(small)) == LABELLED + 2
    assert len(labels.answered()) == LABELLED
    assert (labels.attribute, labels.object, list(labels.notes)) == (["material"], "kind", [])


def test_indexes(shop, tmp_path):
    folder = shop.folder
    from_array = Index.read(folder / "e.npy", ids=folder / "ids.txt", backbone="mine", to=tmp_path / "a")
    from_table = Index.read(folder / "e.parquet", id_column="name", column="v", folder=folder / "photos")
    from_table.save(tmp_path / "b")
    for index in (from_array, Index.open(tmp_path / "a"), from_table, Index.open(tmp_path / "b")):
        assert (index.ids, len(index), index.skipped) == (shop.index.ids, 200, {})
        np.testing.assert_array_equal(index.embeddings, shop.index.embeddings)
    assert (from_array.fingerprint.name, from_array.fingerprint.width, from_array.path) == ("mine", 12, tmp_path / "a")
    assert (from_table.folder, from_table.checksum) == (folder / "photos", from_array.checksum)
    assert (shop.index.find("007.png"), shop.index.rows(["002.png"]).tolist()) == (7, [2])
    assert shop.index.select(["002.png"]).ids == ["002.png"]
    assert len(Index(shop.index.embeddings, shop.index.ids, shop.index.fingerprint)) == 200


def test_your_own_backbone_and_its_fine_tuning(shop, tmp_path):
    module = torch.nn.Conv2d(3, 3, 1)
    torch.nn.init.dirac_(module.weight)
    backbone = Backbone(module, name="mine", size=(2, 2), mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))
    index = Index.build(shop.folder / "photos", backbone=backbone, path=tmp_path, device="cpu", progress=False)
    assert index.fingerprint == backbone.fingerprint
    pixels = np.array(Image.open(shop.folder / "photos" / "000.png"))[None]
    np.testing.assert_allclose(backbone.embedder("cpu")(pixels), index.embeddings[:1], atol=2e-3)
    assert backbone.tuned(backbone.network(), None).fingerprint.name == "mine-tuned"
    with pytest.raises(vg.VisualgebraError):
        backbone.require_storable()
    options = {"expressions": ["red AND zipper"], "epochs": 1, "batch": 64, "learning_rate": 1e-3}
    tuned = quick().fit(index, shop.labels).finetune(index, shop.labels, backbone=backbone, **options)
    again = Index.build(shop.folder / "photos", backbone=tuned.backbone_)
    assert again.fingerprint != index.fingerprint
    assert auc(shop.truth, tuned.compile(QUERY).decision_function(again)) > 0.9


@pytest.mark.parametrize("method", ["exact", "neural", "independent"])
def test_a_classifier_and_its_results(shop, method, tmp_path):
    index, classifier = shop.index, Algebra.load(shop.folder / "model", device="cpu").compile(QUERY, method=method)
    logits, probabilities = classifier.decision_function(index), classifier.predict_proba(index.embeddings)
    assert isinstance(classifier, vg.Classifier)
    assert auc(shop.truth, logits) > 0.85
    np.testing.assert_allclose(probabilities[:, 1], 1 / (1 + np.exp(-logits)), atol=1e-3)
    np.testing.assert_array_equal(classifier.predict(index), logits > 0)
    assert (classifier.query, classifier.method, list(classifier.classes_)) == (vg.parse(QUERY), method, [False, True])
    assert (classifier.calibrated, type(classifier.notes)) == (True, list)
    if method == "neural":
        by_hand = shop.algebra.transform(index) @ classifier.coef_[0] + classifier.intercept_
        np.testing.assert_allclose(by_hand, logits, atol=0.05)
    results = classifier.search(index, k=5, min_probability=0.1, only=index.ids[:100], exclude=index.ids[:10])
    assert isinstance(results, vg.Results)
    assert results.ids == [index.ids[10 + row] for row in np.argsort(-logits[10:100])[:5]]
    assert list(results) == list(results.to_frame().itertuples(index=False, name=None))
    assert (len(results), results.probabilities.shape, results.title) == (5, (5,), str(classifier.query))
    results.to_html(tmp_path / "g.html")
    assert (tmp_path / "g.html").read_text().count("<img") == results._repr_html_().count("<img") == 5
    assert [card.id for card in results.section(2).cards] == results.ids[:2]
    assert classifier.results(index, np.array([4]), np.array([0.5]), notes=["n"], title="t").ids == ["004.png"]
    explanation = classifier.explain(index, "004.png")
    assert f"{probabilities[4, 1]:.3f}" in explanation
    assert (explanation.method, explanation.image, explanation.lines[0].depth) == (method, "004.png", 0)
    assert "normal form" in classifier.explain()


def test_an_algebra(shop, tmp_path):
    algebra, index, frame = shop.algebra, shop.index, shop.frame
    assert (sorted(algebra.concepts_), algebra.untrainable_) == (sorted([*KINDS, *MATERIALS, "red", "zipper"]), {})
    assert "150 of 150" in algebra.report_
    assert algebra.decision_function(index, [QUERY, "red"], method="independent").shape == (200, 2)
    tags = algebra.tag(index, {"it": QUERY, "rest": "NOT it"}, method="exact")
    assert list(tags.columns) == ["id", "it", "rest"]
    np.testing.assert_allclose(tags["it"] + tags["rest"], np.ones(200), atol=1e-5)
    wanted = algebra.suggest(index, QUERY, labels=shop.labels, k=3)
    assert list(wanted.columns) == ["id", "concept", "value"]
    assert wanted["id"].nunique() == 3
    assert not set(wanted["id"]) & set(shop.labels.ids)
    pairs = algebra.describe(index, ["000.png"], k=2)
    assert list(pairs.columns) == ["id", "attribute", "object", "probability", "seen"]
    assert (len(pairs), pairs["object"][0], pairs["attribute"][0]) == (2, frame["kind"][0], frame["material"][0])
    felt = frame["image"][frame["material"] == "felt"].iloc[0]
    assert len(algebra.edit(index, felt, remove="felt", add="suede", k=4)) == 4

    measured = algebra.evaluate(index, Labels.from_frame(frame, **ROLES), [QUERY], method="exact")
    table = measured.to_frame()
    assert list(table.columns) == ["name", "kind", "images", "positives", "ap", "auc", "eer", "ece"]
    assert (table["images"][0], table["positives"][0]) == (200 - LABELLED, shop.truth[LABELLED:].sum())
    assert (len(measured.rows()), "did not see" in measured.basis) == (9, True)
    assert measured.threshold(0.8, query=0).precision >= 0.8
    measured.plot(tmp_path / "p.svg")
    measured.to_html(tmp_path / "e.html", k=1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["e.html", "p.svg"]


def test_the_papers_settings_and_your_own_composer(shop, tmp_path):
    class Sum(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.share = torch.nn.Parameter(torch.tensor(0.5))

        def forward(self, u, v):
            return self.share * (u + v)

    operators = Operators.paper(epochs=2, width=8, word_vectors=shop.folder / "glove.txt", antonyms=[("felt", "suede")])
    assert (Operators.of("paper").model, Composer.of("paper"), Composer.paper().loss) == (
        "paper",
        Composer.paper(),
        "hinge",
    )
    paper = Algebra(
        method="neural",
        composer=Composer.paper(epochs=1, own_or=True),
        operators=operators,
        adapter=False,
        primitives="svm",
        device="cpu",
        seed=1,
        progress=False,
    ).fit(shop.index, shop.labels, expressions=["red AND zipper", "red OR boots"], validation=0.2)
    assert not paper.compile("red AND boots").calibrated
    mine = paper.fit_composer(shop.index, shop.labels, composer=Composer(network=Sum(), steps=5), seed=2)
    mine.save(tmp_path)
    logits = Algebra.load(tmp_path, composer=Sum()).decision_function(shop.index, "red AND boots")
    np.testing.assert_allclose(logits, mine.decision_function(shop.index, "red AND boots"), atol=1e-4)


def test_the_estimator(shop):
    x, concepts = np.asarray(shop.index.embeddings, float), shop.frame.drop(columns="image")
    learner = vg.QueryClassifier("red AND NOT boots", method="exact", adapter=False, seed=0).fit(x, concepts)
    assert learner.score(x, concepts) > 0.9
    ready = vg.QueryClassifier(QUERY, algebra=shop.algebra, **ROLES).fit(x, shop.truth, labels=concepts)
    assert ready.score(x, shop.truth, sample_weight=np.ones(200)) == (ready.predict(x) == shop.truth).mean() > 0.9
    assert (ready.predict_proba(x).shape, ready.decision_function(x).shape) == ((200, 2), (200,))


def test_metrics_and_comparisons(shop, tmp_path):
    truth, scores = [1, 0, 1, np.nan], [0.9, 0.8, 0.7, 0.6]
    assert evaluation.average_precision(truth, scores) == pytest.approx(5 / 6)
    assert evaluation.precision_at(2, truth, scores) == 0.5
    assert evaluation.calibration_error(truth, scores, bins=1) == pytest.approx(0.4 / 3)
    baselines, index, labels = evaluation.baselines, shop.index, shop.labels
    methods = {
        "svm": baselines.independent(seed=0),
        "supervised": baselines.Supervised(),
        "redwine": baselines.TunedComposer([baselines.redwine_composer(steps=2)], seed=0),
    }
    table = evaluation.compare(methods, index, labels, baselines=["chance"], count=8, seed=0)
    assert list(table.index) == [*methods, "chance"]
    assert list(table.columns) == ["pooled_map", "auc", "eer", "mean_ap", "ece", "fit_seconds"]
    assert table["auc"]["svm"] > 0.9
    assert list(baselines.standard(0)) == ["chance", "supervised", "independent (SVM)", "redwine"]
    assert baselines.truth_table(labels, [QUERY]).shape == (LABELLED, 1)
    options = {"methods": ["exact"], "complexities": [1, 2], "forms": ["dnf"], "count": 3, "seed": 0}
    study = evaluation.complexity_study(index, labels, algebra=quick(composer=None), **options)
    assert study["c"].tolist() == [1, 2]
    assert len(evaluation.plot_complexity(study, tmp_path / "c.svg").axes) == 6


def test_the_protocol_of_pairs(shop, tmp_path):
    frame, methods = shop.frame, evaluation.pair_baselines
    images = evaluation.PairImages.of(shop.index.embeddings, list(zip(frame["material"], frame["kind"], strict=True)))
    split = evaluation.PairSplit.holding_out(images, [0, 4], seed=0)
    assert (images.name(4), split.unseen.tolist(), len(split.seen)) == (("leather", "clogs"), [0, 4], 7)
    assert set(split.for_tuning(seed=0).unseen) < set(split.seen)
    options = {"grid": [{"penalty": 10}], "criterion": "area", "seeds": [0]}
    assert evaluation.run_pair_method(methods.visprod_svm, split, **options)[0]["closed"] > 0.9
    scorer = methods.phrase_scorer(methods.fit_algebra(split.train, 0, steps=5), images)
    assert evaluation.pair_metrics(split, scorer(split.test.embeddings), bias=0.0)["closed"] > 0.9

    ids = [f"{row.material}_{row.kind}/{row.image}" for row in frame.itertuples()]
    for name in ids:
        (tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "images" / name).write_bytes((shop.folder / "photos" / "000.png").read_bytes())
    (tmp_path / "compositional-split").mkdir()
    for name, pairs in (("train", split.seen), ("test", split.unseen)):
        text = "\n".join(" ".join(images.name(pair)) for pair in pairs)
        (tmp_path / "compositional-split" / f"{name}_pairs.txt").write_text(text)
    folder = evaluation.read_pair_folder(tmp_path, split="compositional-split")
    own = evaluation.PairSplit.from_folder(folder, Index.from_embeddings(images.embeddings, ids), seed=0)
    assert own.unseen.tolist() == [0, 4]
    assert len(Labels.read(evaluation.draw_objects(tmp_path / "drawn", count=12, seed=0) / "truth.csv")) == 12


@pytest.fixture
def run(cli, shop, monkeypatch):
    """Runs a command line in the shop's folder, with the training cut short, and returns what it printed."""
    composer, operators = Composer.of, Operators.of
    monkeypatch.setattr(Composer, "of", lambda choice: replace(composer(choice), steps=10, epochs=None))
    monkeypatch.setattr(Operators, "of", lambda choice: replace(operators(choice), steps=10, epochs=2))
    monkeypatch.chdir(shop.folder)

    def run(line, *queries, status=0):
        result = cli(*line.split(), *queries)
        assert result.status == status, result.err
        return result.out

    return run


def read(text):
    return pd.read_csv(io.StringIO(text))


SAVED = "e.npy --ids ids.txt --images photos --model model"


def test_search_tag_and_explain(run, shop):
    expected = shop.algebra.compile(QUERY).search(shop.index, k=200)
    found = read(run(f"search {SAVED} -k 3 --format csv --html found.html --method exact --device cpu -q", QUERY))
    assert (list(found.columns), found["id"].tolist()) == (["id", "probability"], expected.ids[:3])
    assert Path("found.html").read_text().count("<img") == 3
    assert run(f"search {SAVED} --format table", QUERY).split()[:3] == ["id", "probability", expected.ids[0]]
    assert run(f"search {SAVED} -k 1 --format paths -0", QUERY) == f"{shop.folder / 'photos' / expected.ids[0]}\0"
    Path("only.txt").write_text("\n".join(expected.ids[:3]))
    Path("not.txt").write_text(expected.ids[0])
    rows = json.loads(
        run(f"search {SAVED} --only only.txt --exclude not.txt --min-probability 0.5 --format json", QUERY)
    )
    assert [(list(row), row["id"]) for row in rows] == [(["id", "probability"], name) for name in expected.ids[1:3]]
    unlabelled = read(run(f"search {SAVED} --unlabelled -k 200 --format csv --quiet", QUERY))
    assert sorted(unlabelled["id"]) == shop.index.ids[LABELLED:]

    Path("rules.txt").write_text(f"it: {QUERY}\nrest: NOT it\n")
    shop.frame.to_csv("truth.csv", index=False)
    tags = read(run(f"tag {SAVED} rules.txt --labels truth.csv --precision 0.9"))
    assert list(tags.columns) == ["id", "it", "rest", "is_it", "is_rest"]
    assert (tags["is_it"] == shop.truth).mean() > 0.9
    assert f"{dict(expected)['004.png']:.3f}" in run(f"explain {SAVED}", QUERY, "004.png")
    run(f"search {SAVED} nothing", status=2)


def test_index_fit_and_export(run, shop):
    assert run("index e.parquet --id-column name --vector-column v --backbone mine --index kept").startswith(
        "200 images"
    )
    Path("opposites.txt").write_text("felt suede\n")
    labels = (
        "--labels labels.csv --attribute material --object kind --id-column image --columns red:yesno,zipper "
        "--absent unknown --single-valued kind --multi-valued material --encoding utf-8 --separator ,"
    )
    fitting = "--composer mlp --operators paper --no-adapter --word-vectors glove.txt --antonyms opposites.txt --seed 3"
    assert run(f"fit kept --model fitted {labels} {fitting}") == "8 concepts, saved in fitted\n"
    run("export kept --model fitted --out exported", "red AND boots")
    assert json.loads(Path("exported/ids.json").read_text()) == shop.index.ids
    run("export kept --model fitted -o exported --query-only", "red AND zipper")
    about = json.loads(Path("exported/query.json").read_text())
    by_hand = np.load("exported/vectors.npy") @ np.load("exported/query.npy")[0] + about["bias"]
    logits = Algebra.load("fitted").decision_function(Index.open("kept"), about["query"], method="neural")
    np.testing.assert_allclose(by_hand, logits[:, 0], atol=0.05)
    assert run("fit kept --model adapted --labels labels.csv --columns red,zipper --adapter --composer paper")


def test_evaluate_and_suggest(run, shop):
    labelled = "e.npy --ids ids.txt --labels labels.csv --no-adapter"
    table = read(run(f"evaluate {labelled} red zipper --format csv --plot curves.svg --html errors.html"))
    assert table[["name", "kind", "images"]][:2].values.tolist() == [[name, "query", 150] for name in ("red", "zipper")]
    assert table["auc"].min() > 0.9
    assert Path("curves.svg").exists()
    assert "false negatives" in Path("errors.html").read_text()
    study = json.loads(run(f"evaluate {labelled} --complexity --count 1 --format json"))
    assert {row["method"] for row in study} == {"exact", "neural", "independent"}
    run(f"suggest {SAVED} --labels labels.csv -k 2 --out ask.csv --html ask.html", QUERY)
    asked = pd.read_csv("ask.csv")
    assert list(asked.columns) == ["id", "concept", "value"]
    assert asked["id"].nunique() == Path("ask.html").read_text().count("<img") == 2
    assert run(f"suggest {SAVED} -k 1", QUERY).startswith("id,concept,value\n")


def test_equiv_and_normalize(run):
    assert run("equiv", "NOT (a AND b)", "NOT a OR NOT b") == "equivalent\n"
    assert run("equiv", "boots", "boots AND NOT clogs", status=1).startswith("not equivalent")
    for given in ("--labels labels.csv", "--model model"):
        assert run(f"equiv {given}", "boots", "boots AND NOT clogs") == "equivalent\n"
    assert run("normalize --form cnf", "a OR (b AND c)") == "(a OR b) AND (a OR c)\n"
    assert run("normalize --form dnf", "a AND (b OR c)") == "a AND b OR a AND c\n"
    assert run("normalize --form simplified", "a OR (a AND b)") == "a\n"


def test_the_demo_and_a_folder_of_photos(run, pretrained):
    assert "average precision" in run(f"demo --out drawn --count 120 --backbone {pretrained('resnet18')}")
    assert Path("drawn/gallery.html").exists()
    assert run("index drawn/photos --backbone resnet18 --ray").startswith("120 images")
