import pytest

from visualgebra import DataError, Labels
from visualgebra.labels.readers.answers import answer_row, latest_answers

HEADER = b"id,concept,value,asked,time\n"


def saved(path, *answers):
    path.write_bytes(HEADER + b"".join(answer_row(*answer, "grid") for answer in answers))
    return path


def test_the_last_answer_counts_and_an_empty_one_takes_it_back(tmp_path):
    (tmp_path / "labels.csv").write_text("image,red\na.jpg,1\nb.jpg,1\nc.jpg,0\n")
    given = [("a.jpg", "red", True), ("a.jpg", "Red", False), ("b.jpg", "red", False), ("b.jpg", "red", None)]
    labels = Labels.read([tmp_path / "labels.csv", saved(tmp_path / "answers.csv", *given, ("c.jpg", "red", True))])
    assert labels.truth("red").tolist() == [0, 1, 1]


@pytest.mark.parametrize("name", ["=1+1.jpg", "'=a.jpg", " a.jpg", 'a,"b"\r\n.jpg', "caf\udce9.jpg", "猫.jpg"])
def test_any_name_comes_back_and_none_starts_a_formula(name, tmp_path):
    path = saved(tmp_path / "answers.csv", (name, "@cat", True))
    assert [answer[1:] for answer in latest_answers(path).values()] == [(name, "@cat", True)]
    assert b'"=' not in path.read_bytes()
    assert b'"@' not in path.read_bytes()


def test_a_spreadsheet_may_save_it_again(tmp_path):
    path = tmp_path / "answers.csv"
    path.write_bytes(b"\xef\xbb\xbfid,concept,value,asked,time\r\na.jpg,red,1,,\r\na.jpg,red,no,,\r\nb.jpg,red,TRUE,,")
    assert Labels.read(path).truth("red").tolist() == [0, 1]
    path.write_bytes(HEADER + b"a.jpg,red,perhaps,,\n")
    with pytest.raises(DataError, match="line 2: the value 'perhaps'"):
        Labels.read(path)
