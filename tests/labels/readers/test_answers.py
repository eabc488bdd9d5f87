import pandas as pd
import pytest

from visualgebra import DataError, Labels
from visualgebra.labels.readers.answers import Answer, answer_rows, answers_in, header_row, read_rows

HEADER = b"id,concept,value,asked,time\n"


def saved(path, *answers):
    path.write_bytes(header_row() + answer_rows(Answer(0, *answer) for answer in answers))
    return path


def test_the_last_answer_counts_and_an_empty_one_takes_it_back(tmp_path):
    (tmp_path / "labels.csv").write_text("image,red\na.jpg,1\nb.jpg,1\nc.jpg,0\n")
    given = [("a.jpg", "red", True), ("a.jpg", "Red", False), ("b.jpg", "red", False), ("b.jpg", "red", None)]
    labels = Labels.read([tmp_path / "labels.csv", saved(tmp_path / "answers.csv", *given, ("c.jpg", "red", True))])
    assert labels.truth("red").tolist() == [0, 1, 1]
    withdrawn = saved(tmp_path / "answers.csv", *given[2:])
    assert Labels.read([tmp_path / "labels.csv", withdrawn]).truth("red").tolist() == [1, 1, 0]


@pytest.mark.parametrize("name", ["=1+1.jpg", "'=a.jpg", " a.jpg", 'a,"b"\r\n.jpg', "caf\udce9.jpg", "猫.jpg"])
def test_any_name_comes_back_and_none_starts_a_formula(name, tmp_path):
    path = saved(tmp_path / "answers.csv", (name, "@cat", True))
    assert [answer[1:4] for answer in answers_in(read_rows(path))] == [(name, "@cat", True)]
    assert b'"=' not in path.read_bytes()
    assert b'"@' not in path.read_bytes()


def test_an_answer_is_read_under_the_last_name_of_its_photo(tmp_path):
    rows = [("a.jpg", True, "f1"), ("b.jpg", True, "f2"), ("new/a.jpg", False, "f1"), ("new/b.jpg", None, "f2")]
    answers = [Answer(0, image, "red", value, content=content) for image, value, content in rows]
    (tmp_path / "answers.csv").write_bytes(header_row() + answer_rows(answers))
    assert as_dict(Labels.read(tmp_path / "answers.csv"), "red") == {"new/a.jpg": 0}


def test_a_spreadsheet_may_save_it_again(tmp_path):
    path = tmp_path / "answers.csv"
    path.write_bytes(b"\xef\xbb\xbfid,concept,value,asked,time\r\na.jpg,red,1,,\r\na.jpg,red,no,,\r\nb.jpg,red,TRUE,,")
    assert Labels.read(path).truth("red").tolist() == [0, 1]
    path.write_bytes(HEADER + b"a.jpg,red,perhaps,,\n")
    with pytest.raises(DataError, match="line 2: the value 'perhaps'"):
        Labels.read(path)


ROWS = [
    ("a.jpg", "café", "1", "grid", "2026-01-02T10:00:00+00:00"),
    ("b.jpg", "café", "1", "grid", "2026-01-02T10:00:01+00:00"),
    ("c.jpg", "café", "1", "grid", "2026-01-02T10:00:02+00:00"),
    ("b.jpg", "café", "0", "grid", "2026-01-02T10:00:03+00:00"),
    ("c.jpg", "café", "", "grid", "2026-01-02T10:00:04+00:00"),
]


def as_dict(labels, concept):
    return dict(zip(labels.ids, labels.truth(concept).tolist(), strict=True))


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_csv(path, sep=";", index=False, encoding="cp1252"),
        lambda frame, path: frame.to_csv(path, sep="\t", index=False, encoding="utf-16"),
        lambda frame, path: frame.iloc[::-1, ::-1].rename(columns=str.title).to_csv(path, index=False),
        lambda frame, path: frame.sort_values("value").assign(remark="seen").to_csv(path),
        lambda frame, path: frame.assign(time="02/01/2026 10:00").to_csv(path, index=False),
        lambda frame, path: frame.to_excel(path.with_suffix(".xlsx"), index=False),
    ],
)
def test_a_withdrawn_answer_stays_withdrawn_however_it_is_saved(save, tmp_path):
    save(pd.DataFrame(ROWS, columns=["id", "concept", "value", "asked", "time"]), tmp_path / "answers.csv")
    assert as_dict(Labels.read(next(tmp_path.iterdir())), "café") == {"a.jpg": 1, "b.jpg": 0}


@pytest.mark.parametrize("typed", [b"a.jpg,red,0\n", b"a.jpg, red, no", b'"a.jpg","red",0'])
def test_a_typed_row_of_three_cells_counts(typed, tmp_path):
    path = saved(tmp_path / "answers.csv", ("a.jpg", "red", True), ("b.jpg", "red", True))
    path.write_bytes(path.read_bytes() + typed)
    assert as_dict(Labels.read(path), "red") == {"a.jpg": 0, "b.jpg": 1}


@pytest.mark.parametrize("typed", [b'"b.jpg,red,0', b'b.jpg,"red,0', b'b.jpg,red,"0'])
@pytest.mark.parametrize("rest", [b"", b"\n" + answer_rows([Answer(0, "c.jpg", "red", True)]), b"\nc.jpg,red,1\n"])
def test_an_open_quote_is_named_and_hides_nothing(typed, rest, tmp_path):
    path = saved(tmp_path / "answers.csv", ("a.jpg", "red", True))
    path.write_bytes(path.read_bytes() + typed + rest)
    with pytest.raises(DataError, match="line 3: .*quote"):
        Labels.read(path)
