import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from visualgebra import DataError, Labels
from visualgebra.labels.entries import one_object
from visualgebra.labels.readers.answers import Answer
from visualgebra.workspace.answer_log import AnswerLog


def log_in(folder):
    return AnswerLog(folder / "answers.csv", folder / "lock")


def add(log, image, concept, value):
    return log.add([Answer(0, image, concept, value, "grid")])[0]


def test_two_writers_lose_nothing(tmp_path):
    logs = log_in(tmp_path), log_in(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: add(logs[number % 2], f"{number}.jpg", "red", number < 7), range(20)))
    assert Labels.read(logs[0].path).select(f"{n}.jpg" for n in range(20)).truth("red").tolist() == [1] * 7 + [0] * 13
    assert logs[0].answers() == logs[1].answers() == log_in(tmp_path).answers()


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbfTime;Value;Concept;Id\r\n;1;red;a.jpg\r\n;0;red;b.jpg\r\n"])
def test_a_file_that_has_only_grown_is_not_read_again(start, tmp_path, monkeypatch):
    (tmp_path / "answers.csv").write_bytes(start)
    add(log := log_in(tmp_path), "c.jpg", "red", True)
    other = log_in(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr("visualgebra.labels.readers.answers.read_rows", pytest.fail)
        with monkeypatch.context() as strictly:
            strictly.setattr("pathlib.Path.read_bytes", pytest.fail)
            add(log, 'two\nlines, "d".jpg', "red", False)
        add(other, "e.jpg", "=blue", None)
        grown = log.answers()
    assert grown == log_in(tmp_path).answers()
    log.path.write_bytes(log.path.read_bytes().replace(b"c.jpg", b"edited.jpg"))
    assert log.answers()[-3].image == "edited.jpg"


def test_an_older_file_gains_contents_and_keeps_every_cell(tmp_path):
    old = b'id,concept,value,asked,time,remark\n"caf\xe9.jpg","red",1,"grid","","mine"\n# a note\n"b.jpg","red",0\n'
    (tmp_path / "answers.csv").write_bytes(old)
    log = log_in(tmp_path)
    log.record_contents(lambda answer: "")
    assert log.path.read_bytes() == old
    before = log.answers()
    log.record_contents(lambda answer: "f1" if answer.value else "")
    assert log_in(tmp_path).answers() == [before[0]._replace(content="f1"), before[1]]
    assert b'"mine"' in log.path.read_bytes()
    assert b"# a note" in log.path.read_bytes()


def test_a_row_that_was_cut_before_its_box_is_no_answer_for_the_whole_photo(tmp_path):
    add(log := log_in(tmp_path), "a.jpg", one_object("dog", (0, 0, 0.5, 0.5)), False)
    whole = log.path.read_bytes()
    for end in range(whole.index(b'"grid') + 1, len(whole) - 1):
        log.path.write_bytes(whole[:end])
        assert log_in(tmp_path).answers() == []


def test_a_row_cut_short_anywhere_spoils_no_other(tmp_path):
    log = log_in(tmp_path)
    add(log, "a.jpg", "red", True)
    whole = log.path.read_bytes()
    add(log, 'b,"é".jpg', "red", True)
    longer = log.path.read_bytes()
    for end in range(len(whole), len(longer)):
        log.path.write_bytes(longer[:end])
        add(log, "c.jpg", "red", False)
        answers = {answer.image: answer.value for answer in log_in(tmp_path).answers()}
        assert answers in ({"a.jpg": True, "c.jpg": False}, {"a.jpg": True, 'b,"é".jpg': True, "c.jpg": False})


@pytest.mark.parametrize(("separator", "encoding"), [(";", "cp1252"), ("\t", "utf-16"), (",", "utf-8-sig")])
def test_a_file_that_a_spreadsheet_saved_again_is_added_to_in_its_own_layout(tmp_path, separator, encoding):
    rows = ["Time,Remark,Value,Concept,Id", "2999-01-01T00:00:00+00:00,très sûr,1,café,a.jpg", ",,1,café,b.jpg"]
    (tmp_path / "answers.csv").write_bytes("\r\n".join(rows).replace(",", separator).encode(encoding))
    assert add(log_in(tmp_path), "a.jpg", "café", False)[:4] == (4, "a.jpg", "café", False)
    log_in(tmp_path).add([Answer(0, "猫.jpg", "café", True, content="f1")])
    frame = pd.read_csv(tmp_path / "answers.csv", sep=separator)
    assert frame[["Id", "Value"]].values.tolist() == [["a.jpg", 1], ["b.jpg", 1], ["a.jpg", 0], ["猫.jpg", 1]]
    assert (frame["Remark"][0], frame["content"][3]) == ("très sûr", "f1")


def test_a_broken_file_is_named_and_left_as_it_is(tmp_path):
    log = log_in(tmp_path)
    add(log, "a.jpg", "red", True)
    log.path.write_bytes(broken := log.path.read_bytes() + b'b.jpg,"red,1\n')
    with pytest.raises(DataError, match="line 3: a quote is never closed"):
        add(log, "c.jpg", "red", True)
    assert log.path.read_bytes() == broken


def test_another_file_is_never_added_to(tmp_path):
    (tmp_path / "answers.csv").write_text("image,red\na.jpg,1\n")
    with pytest.raises(DataError, match="not an answers file"):
        log_in(tmp_path)


def test_the_command_prints_its_address_and_a_confirmed_answer_survives_a_kill(client_of, tmp_path):
    np.save(tmp_path / "vectors.npy", np.random.default_rng(0).normal(size=(20, 4)))
    (tmp_path / "ids.txt").write_text("".join(f"{number}.jpg\n" for number in range(20)))
    (tmp_path / "labels.csv").write_text("image,red\n" + "".join(f"{n}.jpg,{n % 2}\n" for n in range(14)))
    arguments = ["serve", "vectors.npy", "--ids", "ids.txt", "--labels", "labels.csv", "--port", "0", "--no-browser"]
    environment = os.environ | {"VISUALGEBRA_DATA": str(tmp_path / "data")}
    command = [sys.executable, "-m", "visualgebra", *arguments]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", address)
            client = client_of(address)
            while client.call("status")["phase"] == "working":
                time.sleep(0.2)
            client.answer("17.jpg", "red", True)
        finally:
            process.kill()
    (answers,) = (tmp_path / "data").glob("*/answers.csv")
    assert Labels.read([tmp_path / "labels.csv", answers]).select(["17.jpg"]).truth("red").tolist() == [1]


def test_the_app_names_a_broken_answers_file_and_goes_on_once_it_is_mended(serve):
    client = serve()
    client.answer("0100.png", "red", True)
    path = client.bench.log.path
    whole = path.read_bytes()
    path.write_bytes(whole + b'0101.png,"red,1\n')
    assert "line 3: a quote is never closed" in client.answer("0102.png", "red", True, expect=400)["error"]
    path.write_bytes(whole.replace(b",", b";") + b"0101.png;red;1\n")
    client.answer("0102.png", "red", True)
    assert [client.ranked("red")[f"010{number}.png"] for number in range(3)] == [1, 1, 1]
