"""Label files in every layout, read back to the truth that was written."""

import csv
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from visualgebra import Concept, Labels, VisualgebraError

CONCEPTS = ["red", "traffic light", "grün", "size_08", "Men's"]
# The first two images show every concept and none, so that each has a positive and a negative.
TRUTHS = st.lists(st.lists(st.booleans(), min_size=5, max_size=5), max_size=8).map(
    lambda rows: [[True] * 5, [False] * 5, *rows]
)


def write_csv(path, rows, *, encoding="utf-8", title=False, padded=False, **dialect):
    if padded:
        rows = [rows[0], [], *([f" {cell} " for cell in row] for row in rows[1:]), [""] * len(rows[0])]
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(
            [["Spring catalogue"], ["Exported", "today"], [], *rows] if title else rows
        )


def wide(names, truth, yes="1", no="0"):
    return [
        ["image", *CONCEPTS],
        *([name, *(yes if value else no for value in row)] for name, row in zip(names, truth, strict=True)),
    ]


def tags(names, truth):
    return [
        (name, [c for c, value in zip(CONCEPTS, row, strict=True) if value])
        for name, row in zip(names, truth, strict=True)
    ]


def write_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in [["Our labels"], [], *rows]:
        book.active.append(row)
    book.save(path)


def coco(names, truth):
    return {
        "images": [{"id": 10 + n, "file_name": name} for n, name in enumerate(names)],
        "categories": [{"id": 2 * n, "name": name} for n, name in enumerate(CONCEPTS)],
        "annotations": [{"image_id": 10 + int(i), "category_id": 2 * int(c)} for i, c in np.argwhere(truth)],
    }


def studio(names, truth):
    def annotation(found, **flags):
        return {
            "result": [{"from_name": "look", "type": "choices", "value": {"choices": found}}] * bool(found),
            **flags,
        }

    return [
        {
            "id": 1,
            "data": {"image": f"/data/upload/3/0a1b2c3d-{name}"},
            "annotations": [annotation(found), annotation(CONCEPTS, was_cancelled=True)],
        }
        for name, found in tags(names, truth)
    ]


LAYOUTS = {
    "zero-one.csv": lambda p, n, t: write_csv(p, wide(n, t)),
    "plus-minus.tsv": lambda p, n, t: write_csv(p, wide(n, t, no="-1"), delimiter="\t"),
    "excel.csv": lambda p, n, t: write_csv(
        p, wide(n, t, "Yes", "no"), delimiter=";", encoding="cp1252", title=True, padded=True
    ),
    "unicode.txt": lambda p, n, t: write_csv(p, wide(n, t, "TRUE", "FALSE"), delimiter="\t", encoding="utf-16"),
    "quoted.csv": lambda p, n, t: write_csv(
        p, wide(n, t, "1.0", "0.0"), encoding="utf-8-sig", quoting=csv.QUOTE_ALL, title=True
    ),
    "long.csv": lambda p, n, t: write_csv(
        p, [["id", "concept", "value"], *([n[i], CONCEPTS[c], int(v)] for (i, c), v in np.ndenumerate(t))]
    ),
    "tags.csv": lambda p, n, t: write_csv(
        p, [["file", "tags"], *([name, ";".join(found)] for name, found in tags(n, t))]
    ),
    "commas.csv": lambda p, n, t: write_csv(
        p, [["file", "labels"], *([name, ", ".join(found)] for name, found in tags(n, t))]
    ),
    "printed-lists.csv": lambda p, n, t: pd.DataFrame(tags(n, t), columns=["path", "look"]).to_csv(p),
    "one-a-row.csv": lambda p, n, t: write_csv(
        p, [["image", "label"], *([name, tag] for name, found in tags(n, t) for tag in [*found, "photo"])]
    ),
    "list_attr_celeba.txt": lambda p, n, t: p.write_text(
        f"{len(n)}\n{' '.join(c.replace(' ', '_') for c in CONCEPTS)} \n"
        + "".join(" ".join(row) + "\n" for row in wide(n, t, " 1", "-1")[1:]),
        encoding="utf-8",
    ),
    "flags.parquet": lambda p, n, t: pd.DataFrame(t, columns=CONCEPTS).assign(file_name=n).to_parquet(p),
    "lists.parquet": lambda p, n, t: pd.DataFrame(tags(n, t), columns=["file_name", "tags"]).to_parquet(p),
    "book.xlsx": lambda p, n, t: write_workbook(p, wide(n, t, 1, 0)),
    "metadata.jsonl": lambda p, n, t: p.write_text(
        "".join(json.dumps({"file_name": name, "tags": found}) + "\n" for name, found in tags(n, t))
    ),
    "mapping.json": lambda p, n, t: p.write_text(json.dumps(dict(tags(n, t)))),
    "coco.json": lambda p, n, t: p.write_text(json.dumps(coco(n, t))),
    "studio.json": lambda p, n, t: p.write_text(json.dumps(studio(n, t), indent=1)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=12)
@given(truth=TRUTHS)
def test_every_layout_reads_back(tmp_path, layout, truth):
    names = [f"{number:03}.jpg" for number in range(len(truth))]
    LAYOUTS[layout](tmp_path / layout, names, truth)
    labels = Labels.read(tmp_path / layout)
    assert labels.ids == names
    np.testing.assert_array_equal(np.stack([labels.truth(Concept(name)) for name in CONCEPTS], 1), truth)


@given(
    st.lists(st.lists(st.sampled_from([0, 1, None]), min_size=2, max_size=2), max_size=8),
    st.sampled_from(["", "NA", "?", "-1"]),
)
def test_unknown_labels_follow_three_valued_logic(tmp_path, rows, blank):
    rows = [[1, 1], [0, 0], *rows]
    write_csv(
        tmp_path / "l.csv",
        [["id", "a", "b"], *([n, *(blank if v is None else v for v in row)] for n, row in enumerate(rows))],
    )
    labels = Labels.read(tmp_path / "l.csv")
    a, b = (pd.array(column, dtype="boolean") for column in zip(*rows, strict=True))
    for query, expected in {"a AND NOT b": a & ~b, "a OR b": a | b, "a XOR b": a ^ b, "a b": a & b}.items():
        np.testing.assert_array_equal(labels.truth(query), expected.to_numpy(float, na_value=np.nan))


def test_shared_cases(shared):
    for name, case in json.loads((shared / "cases" / "labels.json").read_text(encoding="utf-8")).items():
        if isinstance(case, str):
            with pytest.raises(VisualgebraError, match=case[case.index("line") :]):
                Labels.read(shared / "cases" / "labels" / name)
            continue
        labels = Labels.read(shared / "cases" / "labels" / name)
        assert labels.ids == case["ids"]
        for query, truth in case["truth"].items():
            if isinstance(truth, str):
                with pytest.raises(VisualgebraError, match=truth.split()[-1]):
                    labels.truth(query)
            else:
                np.testing.assert_array_equal(labels.truth(query), np.array(truth, float), err_msg=f"{name}: {query}")


@pytest.fixture
def read(tmp_path):
    def read(*texts, **options):
        paths = [tmp_path / f"{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding="utf-8")
        return Labels.read(paths, **options)

    return read


def values(labels, query):
    return [None if np.isnan(value) else value for value in labels.truth(query)]


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("image,sex\na.jpg,F\nb.jpg,M\n", "f", [1, 0]),
        ("image,size\na,08\nb,8\nc,NA\n", "size=8", [0, 1, None]),
        ("image,tags\na.jpg,sea sky\nb.jpg,sky\nc.jpg,\n", "sky AND NOT sea", [0, 1, 0]),
        ("image,colour\na.jpg,Dark Red\nb.jpg,dark-red \nc.jpg,\n", "dark red", [1, 1, None]),
        ('image,kind\na.jpg,"Socks, long"\nb.jpg,Hats\n', '"socks, long"', [1, 0]),
        ("id,concept,value\na,Material,Suede\na,red,1\nb,Material,Mesh\n", "suede OR red", [1, None]),
        ("id,concept,value,note\na,red,1.0e+00,sure\na,hole,0,\nb,red,0,\n", "red", [1, 0]),
        ("id,name,file,red\n1,x,a.jpg,1\n2,y,b.jpg,0\n", "red", [1, 0]),
        ("sep=|\nimage|red\na.jpg|1\nimage|red\nb.jpg|0\n", "red", [1, 0]),
        ("image,red\na.jpg,1\nb.jpg,1\nc.jpg,0\nTotal,2\n", "red", [1, 1, 0]),
        ("a.jpg,cat\nb.jpg,dog\n", "dog", [0, 1]),
        ("cat,a.jpg\ndog,b.jpg\n", "label=dog", [0, 1]),
        ("image,kind\na.jpg,hat\0\nb.jpg,sock\n", "hat", [1, 0]),
        ("image;look\nC:\\my photos\\a.jpg;old|wet\nC:\\my photos\\b.jpg;new|wet\n", "old", [1, 0]),
        ("My labels\nfile name;main colour\nIMG 0.jpg;dark red\nIMG 1.jpg;sea green\n", "dark red", [1, 0]),
        ("a.jpg 3\nb.jpg 7\n", "label=7", [0, 1]),
    ],
)
def test_guesses(read, text, query, expected):
    assert values(read(text), query) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("image,red\n", "no rows"),
        ("image,red\na.jpg,1\nb.jpg,0,stray\n", "line 3: 3 cells"),
        ('image,kind\na.jpg,"hat\nb.jpg,sock\n', "line 2: a quote is never closed"),
        ("image,red\na.jpg,yes\nb.jpg,no\nc.jpg,yse\n", "line 4.*'yse'"),
        ("image,red\nb.jpg,0\nc.jpg,1\n\nb.jpg,1\n", "lines 2 and 5: b.jpg"),
        ("image,kind,red\na.jpg,hat,1\na.jpg,sock,1\n", "lines 2 and 3.*kind:tags"),
        ("image,red\n,1\nb.jpg,0\n", "line 2.*no id"),
        ("image,a_b,A-B\na.jpg,1,0\n", "same name"),
    ],
)
def test_errors_name_the_cause_and_the_place(read, text, words):
    with pytest.raises(VisualgebraError, match=words):
        read(text)


def test_free_text_and_measurements_are_left_out_with_a_note(read):
    text = "image,caption,price,kind\n" + "".join(
        f"{n}.jpg,item number {n},{n}.99,{'hat' if n % 2 else 'sock'}\n" for n in range(50)
    )
    labels = read(text)
    assert labels.concepts == ["sock", "hat"]
    assert [("caption" in note, "measurements" in note) for note in labels.notes] == [(True, False), (False, True)]
    assert len(read(text, columns=["price"]).concepts) == 50
    assert read(text, id_column="caption", columns={"kind": "category"}).ids[0] == "item number 0"


def test_an_absent_tag_is_false_only_within_its_own_file(read):
    first, second = "image,tags\na.jpg,dog;sea\nb.jpg,cat\n", "image,label\nb.jpg,blurry\nc.jpg,dog\n"
    labels = read(first, second)
    assert (values(labels, "cat"), values(labels, "blurry"), values(labels, "dog")) == (
        [0, 1, None],
        [None, 1, 0],
        [1, 0, 1],
    )
    assert values(read(first, absent="unknown"), "dog") == [1, None]


def test_a_later_file_corrects_an_earlier_one(read):
    labels = read("image,red\na.jpg,1\nb.jpg,1\n", "id,concept,value\nphotos/a.jpg,red,0\nb.jpg,red,\n")
    assert values(labels, "red") == [0, 1]
    assert "corrects 1" in labels.notes[0]


def test_single_valued_needs_evidence_and_can_be_overruled(read):
    def text(count):
        return "image,kind\n" + "".join(f"{n}.jpg,{'hat' if n % 2 else 'sock'}\n" for n in range(count))

    def single(labels):
        return bool(labels.vocabulary.theory.columns)

    assert [single(read(text(6))), single(read(text(60))), single(read(text(60) + "x.jpg,hat;sock\n"))] == [
        False,
        True,
        False,
    ]
    assert single(read(text(6), single_valued={"kind": True}))
    assert not single(read(text(60), single_valued={"kind": False}))


def test_label_studios_short_export(tmp_path):
    tasks = [
        {"image": "/data/local-files/?d=pets/a%20b.jpg", "kind": "Cat", "look": {"choices": ["old", "wet"]}},
        {"image": "/data/upload/1/0a1b2c3d-c.jpg", "kind": "Dog", "look": "old"},
    ]
    extra = {"id": 1, "annotator": 1, "annotation_id": 2, "lead_time": 3.5}
    (tmp_path / "min.json").write_text(json.dumps([task | extra for task in tasks]))
    labels = Labels.read(tmp_path / "min.json")
    assert (labels.ids, labels.concepts) == (["pets/a b.jpg", "c.jpg"], ["Cat", "Dog", "old", "wet"])
    assert values(labels, "old AND NOT wet") == [0, 1]
