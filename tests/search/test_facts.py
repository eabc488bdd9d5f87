"""Facts in queries, against pandas."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import worlds
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from visualgebra import Algebra, Field, Index, Labels, VisualgebraError
from visualgebra.errors import VisualgebraWarning
from visualgebra.index import file_facts


@pytest.fixture(scope="module")
def shop():
    index, frame = worlds.shoes(300, seed=3)
    rng = np.random.default_rng(0)
    frame["price"] = rng.integers(1, 80, len(frame)) * 2.5
    frame["size"] = rng.integers(36, 42, len(frame))
    frame["added"] = pd.Timestamp("2023-10-01") + pd.to_timedelta(rng.integers(0, 400, len(frame)), "D")
    frame["in_stock"] = rng.random(len(frame)) < 0.5
    frame["brand"] = rng.choice(["Acme", "New Dawn", "Zed"], len(frame))
    written = frame.assign(price=frame["price"].map("{:.2f} €".format).str.replace(".", ","))
    options = {"facts": ["in_stock", "brand"], **worlds.ROLES}
    labels = Labels.from_frame(written.assign(added=frame["added"].dt.strftime("%d/%m/%Y")), **options)
    gaps = Labels.from_frame(frame.assign(price=frame["price"].mask(frame.index < 40)), **options)
    algebra = worlds.quick().fit(index, labels)
    return SimpleNamespace(index=index, frame=frame, labels=labels, gaps=gaps, algebra=algebra)


RELATIONS = st.sampled_from(["<", "<=", ">", ">=", "="])
NAMED = {
    **{name: f"kind == '{name}'" for name in worlds.OBJECTS[:2]},
    **{name: f"{name} == 1" for name in [*worlds.FLAGS[:2], "in_stock"]},
    "suede": "material == 'suede'",
    "suede boots": "material == 'suede' and kind == 'boots'",
    "in_stock leather boots": "in_stock and material == 'leather' and kind == 'boots'",
    "Acme": "brand == 'Acme'",
    'brand="new dawn"': "brand == 'New Dawn'",
    'path="3-001*"': "image.str.startswith('3-001')",
}


def compared(ours, theirs, values):
    def spell(relation, value, space):
        python = "==" if relation == "=" else relation
        return space.join([ours, relation, str(value)]), f"{theirs} {python} {value!r}"

    return st.builds(spell, RELATIONS, st.sampled_from(values), st.sampled_from(["", " "]))


def joined(form, a, b, c):
    return tuple(text.format(*(f"({part[side]})" for part in (a, b, c))) for side, text in enumerate(form))


FORMS = [
    ("{} AND {}", "{} & {}"),
    ("{} OR {}", "{} | {}"),
    ("{} XOR {}", "{} != {}"),
    ("NOT {}", "~{}"),
    ("AT LEAST 2 OF ({}, {}, {})", "1 * {} + 1 * {} + 1 * {} >= 2"),
    ("EXACTLY 1 OF ({}, {}, {})", "1 * {} + 1 * {} + 1 * {} == 1"),
]
QUERIES = st.recursive(
    st.sampled_from(list(NAMED.items()))
    | compared("price", "price", [50, 100, 102.5])
    | compared("size", "`size`", [38, 40])
    | compared("added", "month", ["2024-01", "2024-06"]),
    lambda parts: st.builds(joined, st.sampled_from(FORMS), parts, parts, parts),
    max_leaves=9,
)


@pytest.mark.filterwarnings("ignore::visualgebra.errors.VisualgebraWarning")
@settings(max_examples=60)
@given(query=QUERIES, method=st.sampled_from(["exact", "independent", "neural"]))
def test_on_fully_labelled_images_search_returns_the_rows_that_pandas_does(shop, query, method):
    frame = shop.frame.assign(month=shop.frame["added"].dt.strftime("%Y-%m"))
    wanted = frame.eval(query[1], engine="python").to_numpy(bool)
    found = shop.algebra.compile(query[0], method=method).search(shop.index, k=len(frame), known=shop.labels)
    assert sorted(found.ids) == frame["image"][wanted].tolist()
    assert (found.probabilities == 1).all()
    assert (shop.labels.truth(query[0]) == wanted).all()


@pytest.mark.parametrize("method", ["exact", "independent", "neural"])
@pytest.mark.parametrize("limit", [8, 150])
def test_facts_narrow_the_images_before_the_best_are_chosen(shop, method, limit):
    cheap = shop.frame["image"][shop.frame["price"] < limit]
    classifier = shop.algebra.compile((Field("price") < limit) & "zipper AND NOT red", method=method)
    plain = shop.algebra.compile("zipper AND NOT red", method=method)
    assert list(classifier.search(shop.index, k=5)) == list(plain.search(shop.index, k=5, only=cheap))
    expected = plain.predict_proba(shop.index)[:, 1] * (shop.frame["price"] < limit)
    assert classifier.predict_proba(shop.index)[:, 1] == pytest.approx(expected, abs=1e-5)


def test_an_image_is_left_out_only_where_its_answer_hangs_on_a_missing_fact(shop):
    def search(query):
        return shop.algebra.compile(query).search(shop.index, k=300, known=shop.gaps)

    frame, missing = shop.frame, shop.frame.index < 40
    boots, dear = frame["kind"] == "boots", (frame["price"] >= 100) & ~missing
    for query, rows, hanging in [
        ("boots AND NOT price < 100", boots & dear, boots & missing),
        ("boots OR price >= 100", boots | dear, ~boots & missing),
        ("boots AND price < 100 OR boots AND price >= 100", boots, missing & False),
    ]:
        found = search(query)
        assert sorted(found.ids) == frame["image"][rows].tolist()
        counted = [note.split()[0] for note in found.notes if "left out" in note]
        assert counted == [str(hanging.sum())] * int(hanging.any())
    table = shop.algebra.tag(shop.index, {"cheap": "price < 100"}, known=shop.gaps)
    assert (table["cheap"].isna() == missing).all()


def test_a_saved_model_takes_its_facts_at_the_search(shop, world, tmp_path):
    shop.algebra.save(tmp_path / "model")
    query, frame = "boots AND in_stock AND price < 100", shop.frame
    classifier = Algebra.load(tmp_path / "model").compile(query)
    wanted = frame["image"][(frame["kind"] == "boots") & frame["in_stock"] & (frame["price"] < 100)].tolist()
    assert sorted(classifier.search(shop.index, k=300, known=shop.labels).ids) == wanted
    assert sorted(world.algebra.compile(query, known=shop.labels).search(shop.index, k=300).ids) == wanted
    restocked = Labels.from_frame(frame.assign(in_stock=~frame["in_stock"], brand="Acme"))  # with no facts= this time
    found = shop.algebra.compile("in_stock AND brand=Acme").search(shop.index, k=300, known=restocked)
    assert found.ids == frame["image"][~frame["in_stock"]].tolist()
    with pytest.raises(VisualgebraError, match="holds no facts"):
        classifier.search(shop.index)
    with pytest.raises(VisualgebraError, match="no fact 'prize'"):
        shop.algebra.compile("prize < 100").search(shop.index)


def test_a_concept_that_pixels_do_not_show_gets_a_note_and_can_be_made_a_fact(shop):
    learned = Labels.from_frame(shop.frame[["image", "zipper", "in_stock"]])
    algebra = worlds.quick(composer=None).fit(shop.index, learned)
    (note,) = algebra.compile("zipper AND in_stock").notes
    assert "in_stock" in note and "no better than chance" in note and "--facts" in note and "zipper" not in note
    found = algebra.compile("in_stock").search(shop.index, k=300, known=shop.labels)
    assert (sorted(found.ids), found.notes) == (shop.frame["image"][shop.frame["in_stock"]].tolist(), [])


def test_evaluate_and_suggest_obey_facts(shop):
    row = shop.algebra.evaluate(shop.index, shop.labels, "zipper AND price < 100").to_frame().iloc[0]
    assert row["positives"] == ((shop.frame["zipper"] == 1) & (shop.frame["price"] < 100)).sum()
    assert 0.9 < row["auc"] < 1
    asked = shop.algebra.suggest(shop.index, "zipper AND price < 50", k=10)
    assert set(asked["concept"]) == {"zipper"}
    assert (shop.frame.set_index("image")["price"][asked["id"]] < 50).all()


@pytest.fixture
def trips(tmp_path):
    for name, size, taken, turn in [
        ("trips/rome/a.jpg", (40, 20), "2024:06:30 23:59:59", 1),
        ("trips/b.jpg", (40, 20), "2024:07:01 00:00:00", 6),
        ("home/c.jpg", (30, 30), "2023:01:01 10:00:00", 1),
        ("d.png", (50, 10), None, 1),
    ]:
        exif = Image.Exif()
        exif[0x0112] = turn
        if taken:
            exif[0x0132], exif.get_ifd(0x8769)[0x9003] = "2025:01:01 00:00:00", taken
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size).save(tmp_path / "photos" / name, exif=exif)
    return tmp_path / "photos"


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ('path="trips/*"', "ab"),
        ("path=trips/rome OR path=*.PNG", "ad"),
        ("taken = 2024-06", "a"),
        ("taken > June 2024", "b"),
        ("NOT taken >= 2024", "c"),
        ("taken in July 2024 OR taken before 2024", "bc"),
        ("width >= 40", "ad"),
        ("height > 30 px", "b"),
    ],
)
def test_facts_of_files_need_no_backbone(trips, cli, query, names, monkeypatch):
    monkeypatch.delattr(Index, "build")
    found = cli("search", trips, query, "--format", "paths")
    assert "".join(sorted(line[-5] for line in found.out.splitlines())) == names
    assert ("1 image was left out" in found.err) == ("taken" in query)


def test_a_search_that_a_missing_fact_empties_says_so():
    index, frame = worlds.shoes(100, seed=3)
    labels = Labels.from_frame(frame.assign(price=np.r_[np.nan, np.nan, np.arange(98) + 10.5]))
    with pytest.warns(VisualgebraWarning, match="2 images were left out for lack of a fact.*: price"):
        assert not Algebra(composer=None).fit(index, labels).compile("price < 5").search(index)


def test_a_file_of_facts_alone_is_enough_to_tag_and_to_fit(trips, cli, tmp_path):
    (tmp_path / "facts.csv").write_text("image,price\na.jpg,5.50\nb.jpg,70.25\nc.jpg,8.75\n")
    (tmp_path / "rules.txt").write_text("cheap: price < 10\naway: cheap AND path=trips\n")
    table = cli("tag", trips, tmp_path / "rules.txt", "--labels", tmp_path / "facts.csv").out
    assert table.splitlines()[1:] == ["d.png,,0", "home/c.jpg,1,0", "trips/b.jpg,0,0", "trips/rome/a.jpg,1,1"]
    index = Index.build(trips, backbone=worlds.tiny_backbone())
    classifier = Algebra().fit(index, Labels.read(tmp_path / "facts.csv")).compile("price > 10")
    assert pickle.loads(pickle.dumps(classifier)).search(index).ids == ["trips/b.jpg"]
    assert classifier.facts_of(index, "b.jpg") == {
        **{"path": "trips/b.jpg", "taken": "2024-07-01 00:00:00"},
        **{"width": "20", "height": "40", "orientation": "portrait", "price": "70.25"},
    }


def test_headers_are_read_while_indexing_and_only_once(tmp_path, monkeypatch):
    folder, read, opened = worlds.paint(tmp_path, 70), file_facts.open_header, []
    monkeypatch.setattr(file_facts, "open_header", lambda path: opened.append(path.name) or read(path))

    def wide(query="width > 16"):
        return Algebra().compile(query).search(Index.build(folder, backbone=worlds.tiny_backbone())).ids

    Index.build(folder, backbone=worlds.tiny_backbone())
    assert len(opened) == 70
    assert (wide(), len(opened)) == ([], 70)
    Image.new("RGB", (20, 20)).save(folder / "0003.png")
    assert (wide(), opened[70:]) == (["0003.png"], ["0003.png"])
