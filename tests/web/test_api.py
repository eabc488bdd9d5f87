import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scene_world
import worlds

from visualgebra import Algebra, Labels
from visualgebra.common.metrics import average_precision
from visualgebra.web.pictures import key_of


@pytest.mark.parametrize("query", ["red AND NOT blue", "red OR price < 20"])
def test_the_ranking_and_its_counts_are_those_of_search(query, serve):
    client = serve()
    client.answer("0100.png", "red", False)
    ranked, counts = client.ranked(query), client.call("search", query=query)["counts"]
    with client.bench.current_model() as model:
        expected = model.algebra.compile(query).search(model.index, k=500, known=model.labels)
    assert list(ranked) == expected.ids
    np.testing.assert_allclose(list(ranked.values()), expected.probabilities, atol=1e-4)
    assert counts[::250] == [sum(p >= cut for p in ranked.values()) for cut in (0, 0.25, 0.5, 0.75, 1)]


def test_an_answer_refits_its_concept_alone_and_undoing_it_restores_all(serve):
    client = serve()
    start = client.answer("0101.png", "red", True) and client.ranked("red")
    blue, wrong = client.ranked("blue"), next(name for name, p in start.items() if 0.8 < p < 1)
    given = client.answer(wrong, "red", False)
    after = client.ranked("red")
    assert wrong not in after
    assert max(abs(p - start[name]) for name, p in after.items()) > 0.01
    assert client.ranked("blue") == pytest.approx(blue, abs=1e-5)
    assert serve().ranked("red") == pytest.approx(after, abs=1e-3)  # as after a restart
    client.answer(wrong, "red", given["before"]["value"], replaces=given["row"])
    assert client.ranked("red") == pytest.approx(start, abs=1e-3)


def test_a_new_concept_is_taught_from_one_example_and_some_questions(serve, drawn):
    client, truth = serve(labels=None), drawn.truth["green"]
    client.answer(truth.idxmax(), "green", True)
    assert "green" in client.call("search", 400, query="green")["error"]
    asked = set()
    while len(asked) < 30:
        for question in client.call("questions", query="green", concept="green", skipped=[])["questions"]:
            assert question["name"] not in asked
            asked.add(question["name"])
            client.answer(question["name"], question["concept"]["name"], bool(truth[question["name"]]))
    rest = pd.Series(client.ranked("green")).drop([*asked, truth.idxmax()], errors="ignore")
    assert average_precision(truth[rest.index].to_numpy(), rest.to_numpy()) > 0.85  # chance is a half


def test_a_few_answers_do_not_replace_what_a_saved_model_was_taught(serve, drawn, tmp_path, monkeypatch):
    first = serve(labels=None)
    for image, value in drawn.truth["red"][:30].items():
        first.answer(image, "red", value)
    model = Path(first.call("save")["path"])
    monkeypatch.setenv("VISUALGEBRA_DATA", str(tmp_path / "elsewhere"))
    client = serve(labels=None, model=model)
    before = client.ranked("red")
    client.answer(best := next(iter(before)), "red", False)
    del before[best]
    assert client.ranked("red") == pytest.approx(before, abs=1e-5)
    assert "stays as the saved model learned it" in client.call("search", query="red")["notes"][-1]


def test_saved_queries_build_on_each_other_and_tag_reads_them(serve):
    client = serve()
    client.call("name", name="purple", query="red AND blue")
    serve().call("name", name="größer", query="NOT purple")
    assert client.ranked("größer") == client.ranked("NOT (red AND blue)")
    for name, query in (("Purple", "red"), ("red", "blue"), ("a: b", "red"), ("a\nb", "red"), ("#", "red"), ("x", "y")):
        client.call("name", 400, name=name, query=query)
    assert "uses 'purple'" in client.call("unname", 400, name="purple")["error"]
    with client.bench.current_model() as model:
        table = model.algebra.tag(model.index, client.bench.places.queries)
    assert list(table.columns) == ["id", "purple", "größer"]
    client.call("unname", name="größer")
    assert client.bench.places.queries.read_text() == "purple: red AND blue\n"


def test_the_exports_hold_the_matches_and_what_was_taught(serve, drawn):
    client = serve()
    client.answer("0100.png", "red", not drawn.truth["red"]["0100.png"])
    ranked, chosen = client.ranked("red"), {"ranking": client.call("search", query="red")["id"], "threshold": 0.7}
    matches = [name for name, p in ranked.items() if p >= 0.7]
    table = pd.read_csv(
        io.BytesIO(client.request("/matches.csv?ranking={ranking}&threshold=0.7".format(**chosen)).body)
    )
    assert table["id"].tolist() == matches
    copies = [Path(client.call("copy", **chosen)["path"]) for _ in range(2)]
    assert [copy.relative_to(client.bench.places.out).name for copy in copies] == ["red-1", "red-2"]
    assert {path.name for path in copies[0].glob("*.png")} == set(matches)
    saved = client.call("save", query="red", threshold=0.7)
    assert f"red --model {saved['path']} --labels {client.bench.places.answers} " in saved["command"]
    labels = Labels.read([drawn.labels, client.bench.places.answers])
    found = Algebra.load(saved["path"]).compile("red").search(client.bench.snapshot.index, k=500, known=labels)
    assert dict(found) == pytest.approx(ranked, abs=1e-3)


def test_an_audit_is_kept_apart_from_the_answers_and_resumes(serve, drawn):
    client, truth = serve(), drawn.truth["red"] & drawn.truth["blue"]
    query = {"query": "red AND blue"}
    state = client.call("audit_draw", **query, size=30)
    while state["next"]:
        first = state["next"][0]
        assert set(first) == {"key", "name", "turn"}
        given = {**query, "file": state["file"], "turn": first["turn"]}
        state = client.call("audit_answer", **given, value=bool(truth[first["name"]]))
    client.call("audit_answer", 409, **given, value=True)
    assert not client.bench.places.answers.exists()
    count = serve().call("audit_estimate", **query, threshold=0.5)["count"]
    assert count["low"] <= truth.sum() <= count["high"] < count["low"] + 25
    assert client.call("audit_draw", **query, size=30)["answered"] == 0
    assert pd.read_csv(state["file"])["match"].count() == 30


def test_a_name_that_is_no_unicode_is_shown_and_answered(serve, drawn, tmp_path):
    folder = shutil.copytree(drawn.folder, tmp_path / "photos")
    try:
        (folder / "0100.png").rename(folder / "caf\udce9.png")
    except OSError:
        pytest.skip("this file system takes only Unicode names")
    client = serve(folder)
    client.answer("caf\udce9.png", "red", True)
    assert client.ranked("red")["caf\\udce9.png"] == 1
    assert client.request(f"/picture/small/{key_of('caf' + chr(0xDCE9) + '.png')}").status == 200


def test_on_regions_the_questions_are_the_doubts_that_sway_the_query(serve, tmp_path, monkeypatch):
    scene_world.use_tower(monkeypatch)
    scene_world.scenes(40, 0, tmp_path, noise=0.08)[0].save(tmp_path / "index")
    client = serve(tmp_path / "index", None, backbone=None)
    dog, car = (pd.Series(client.ranked(word)) for word in ("dog", "car"))
    worth = pd.DataFrame({"dog": dog * (1 - dog) * car, "car": car * (1 - car) * dog}).stack()

    def first(skipped):
        question = client.call("questions", query="dog AND car", concept="", skipped=skipped)["questions"][0]
        return question["name"], question["concept"]["name"]

    image, concept = first([])
    assert worth[image, concept] > 0.9 * worth.max()
    assert first([[key_of(image), concept]]) != (image, concept)
    client.answer(image, concept, True)
    assert first([]) != (image, concept)


def test_a_catalogue_is_corrected_and_asked_about_by_column_and_value(serve, tmp_path):
    index, frame = worlds.shoes(200, seed=4)
    index.save(tmp_path / "index")
    frame[:120].assign(price=np.arange(120) + 0.5).to_csv(tmp_path / "shoes.csv", index=False)
    labels = Labels.read(tmp_path / "shoes.csv", **worlds.ROLES)
    client = serve(tmp_path / "index", labels, backbone=None)
    query = "leather boots OR (red AND price < 50)"
    names = [concept["name"] for concept in client.call("read", query=query)["concepts"]]
    assert names == ["material=leather", "kind=boots", "red"]
    asked = client.call("questions", query=query, concept="", skipped=[])["questions"]
    assert {question["concept"]["name"] for question in asked} <= set(names)
    assert min(question["name"] for question in asked) >= frame["image"][120]
    sandal = frame["image"][(frame["kind"] == "sandals").idxmax()]
    client.answer(sandal, "kind=boots", True)
    assert client.ranked("boots")[sandal] == 1
    assert sandal not in client.ranked("sandals")
    assert "is a column" in client.call("concept", 400, name="kind")["error"]
    assert client.call("picture", key=key_of(sandal), query="", concepts=[])["nodes"] == []


def test_a_copied_photo_ranks_once_and_says_where_else_it_lies(serve, own_photos):
    (own_photos / "copy.png").write_bytes((own_photos / "0100.png").read_bytes())
    client = serve(own_photos)
    assert {"0100.png", "copy.png"} & set(client.ranked("red")) == {"0100.png"}
    assert client.call("search", query="red")["images"] == len(list(own_photos.iterdir()))
    assert ["also at", "copy.png"] in client.call("picture", key=key_of("0100.png"), query="", concepts=[])["facts"]
