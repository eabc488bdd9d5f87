"""Answers and audits follow a photo's content, in the app and in the commands."""

import io
import shlex
import shutil

import pandas as pd
import pytest
import worlds
from PIL import Image, PngImagePlugin
from tabs import button, expect, name_at, standing, tile, vote

from visualgebra.web.pictures import key_of
from visualgebra.web.wording import for_page
from visualgebra.workspace.places import Places


@pytest.fixture
def search(cli, own_photos, drawn, monkeypatch):
    """Runs `search` on the same photos, labels and backbone as `serve`. Gives the probabilities, and the notes."""
    monkeypatch.setattr(
        "visualgebra.workspace.workspace.choose_backbone", lambda *_, **__: (worlds.tiny_backbone(), "")
    )

    def run(query, *more):
        result = cli("search", own_photos, query, "--labels", drawn.labels, "--no-adapter", "-k", 500, *more)
        assert result.status == 0, result.err
        return result

    return run


def probabilities(result):
    return dict(pd.read_csv(io.StringIO(result.out))[["id", "probability"]].values)


def test_the_page_follows_a_moved_photo_and_counts_a_lost_one(serve, visit, own_photos):
    client = serve(own_photos)
    page = visit(client, "&q=red+AND+path%3D01*")
    kept, lost = name_at(page, 0), name_at(page, 1)
    for position in (0, 1):
        tile(page, position).hover()
        vote(tile(page, position), "red: yes").click()
        expect(tile(page, position).locator(".badge")).to_have_text("known")
    (own_photos / "2024").mkdir()
    (own_photos / kept).rename(own_photos / "2024" / "moved.png")
    Image.new("RGB", (16, 16), "green").save(own_photos / lost)
    expect(page.locator("#reading")).to_contain_text(f"1 answer is about a photo that is not here ({lost})")
    assert standing(client) == {("2024/moved.png", "red"): True}
    assert client.ranked("red")[lost] < 0.5
    page.get_by_role("link", name="Answers").click()
    expect(page.locator(".concepts")).to_contain_text("1 yes, 0 no, 1 with no picture")
    expect(page.locator("#answers img")).to_have_attribute("alt", "2024/moved.png")
    button(page, f"Remove the answer about {lost}").click()
    expect(page.locator(".concepts span")).to_have_text("1 yes, 0 no")


def test_a_command_gives_no_answer_to_a_photo_of_the_same_name(serve, search, own_photos, drawn):
    client = serve(own_photos)
    (own_photos / "2024").mkdir()
    Image.new("RGB", (16, 16), "green").save(own_photos / "2024" / "0100.png")
    for image in ("0100.png", "0101.png"):
        client.answer(image, "red", True)
    (own_photos / "0100.png").unlink()
    (own_photos / "0101.png").rename(own_photos / "2024" / "other.png")
    before = client.bench.places.answers.read_bytes()
    result = search("red", "--labels", client.bench.places.answers, "--format", "csv")
    found = probabilities(result)
    assert found["2024/0100.png"] < 0.5 < found["2024/other.png"] == 1
    assert "1 answer is about a photo that is not here (0100.png)" in result.err
    assert client.bench.places.answers.read_bytes() == before
    shutil.copy(drawn.folder / "0100.png", own_photos / "back.png")
    assert probabilities(search("red", "--labels", client.bench.places.answers, "--format", "csv"))["back.png"] == 1


def test_the_app_shows_the_notes_that_search_prints(serve, visit, search, own_photos):
    client, query = serve(own_photos), "red, blue OR (like=0003.png AND price < 20)"
    client.answer("0100.png", "red", True)
    (own_photos / "0100.png").unlink()
    client.look_again()
    lines = search(query, "--labels", client.bench.places.answers).err.splitlines()
    printed = [line.removeprefix("note: ") for line in lines if line.startswith("note: ")]
    page = visit(client, "&q=" + query)
    expect(page.locator("#search")).to_have_attribute("aria-busy", "false")
    shown = page.locator("#reading details > *").all_text_contents()
    assert len(shown) == len(printed) >= 4
    for note in shown:
        assert "--" not in note
        assert any(each.startswith(note) or for_page(each) == note for each in printed), note


def test_a_photo_that_only_gained_a_keyword_keeps_its_answer_after_a_later_move(serve, own_photos):
    client = serve(own_photos)
    client.answer("0100.png", "red", True)
    (keywords := PngImagePlugin.PngInfo()).add_text("Keywords", "holiday")
    Image.open(own_photos / "0100.png").copy().save(own_photos / "0100.png", pnginfo=keywords)
    client.look_again()
    (own_photos / "0100.png").rename(own_photos / "holiday.png")
    client.look_again()
    assert standing(client) == {("holiday.png", "red"): True}


def test_a_tile_from_before_a_change_cannot_answer_for_another_photo(serve, own_photos):
    client = serve(own_photos)
    keys = [client.call("picture", key=key_of(f"010{at}.png"), query="", concepts=[])["key"] for at in (0, 1)]
    (own_photos / "0101.png").replace(own_photos / "0100.png")
    client.look_again()
    client.call("answer", 404, key=keys[0], concept="red", value=True, asked="grid")
    client.call("answer", key=keys[1], concept="red", value=False, asked="grid")
    assert standing(client) == {("0100.png", "red"): False}


def test_a_renamed_folder_keeps_its_answers_and_another_folder_does_not_get_them(serve, own_photos, tmp_path):
    serve(own_photos).answer("0100.png", "red", True)
    renamed = own_photos.rename(tmp_path / "renamed")
    assert not Places.of(worlds.paint(tmp_path / "strangers", 160, seed=1)).answers.exists()
    assert standing(serve(renamed)) == {("0100.png", "red"): True}


def test_an_older_answers_file_follows_its_photos_once_the_app_has_opened_it(serve, own_photos, monkeypatch):
    (path := Places.of(own_photos).answers).parent.mkdir(parents=True)
    path.write_text('id,concept,value,asked,time\n"0100.png","red",1,"grid","2026-01-01T00:00:00+00:00"\n')
    client = serve(own_photos)
    (own_photos / "0100.png").rename(own_photos / "new.png")
    client.look_again()
    assert standing(client) == {("new.png", "red"): True}


def test_teach_passes_over_an_audit_which_outlasts_moves_and_one_new_photo(serve, search, own_photos, drawn):
    client, truth = serve(own_photos), drawn.truth["red"]
    audit = client.audit("red", truth, 50)
    for _ in range(3):
        for question in client.call("questions", query="red", concept="", skipped=[])["questions"]:
            client.answer(question["name"], "red", bool(truth[question["name"]]))
    audited = {each["name"] for each in audit["done"]}
    assert len(standing(client)) == 30
    assert audited.isdisjoint(image for image, _ in standing(client))
    (own_photos / "2024").mkdir()
    for name in audited:
        (own_photos / name).rename(own_photos / "2024" / name)
    Image.new("RGB", (16, 16), "green").save(own_photos / "new.png")
    client.look_again()
    assert client.call("audit", query="red")["old"] is None
    estimate = client.call("audit_estimate", query="red", threshold=0.5)
    assert estimate["count"]["low"] <= truth.sum() <= estimate["count"]["high"]
    assert "1 photo has been added" in estimate["notes"][0]
    assert "1 photo has been added" in search("red", "--audit", audit["file"]).err


def test_an_audit_is_corrected_and_extended_and_stays_in_view_when_it_is_old(serve, visit, own_photos, drawn):
    client = serve(own_photos)
    first = client.audit("red", drawn.truth["red"], 20)["done"][0]
    page = visit(client, "&q=red&view=audit")
    other = vote(page, f"{first['name']}: {'no' if first['value'] else 'yes'}")
    other.click()
    expect(other).to_have_attribute("aria-pressed", "true")
    assert client.call("audit", query="red")["done"][0]["value"] is not first["value"]
    button(page, "Check 50 more").click()
    expect(page.locator("#audit aside h3")).to_have_text("Picture 21 of 70")
    button(page, "Estimate now").click()
    count = page.locator(".figures strong").first.inner_text()
    worlds.paint(added := own_photos.with_name("added"), 30, seed=1)
    added.rename(own_photos / "added")
    expect(page.locator(".old")).to_contain_text("This audit is old. 30 photos have been added")
    expect(page.locator(".figures strong").first).to_have_text(count)
    expect(page.locator("#audit .tile")).to_have_count(20)


def test_the_exported_command_gives_the_results_and_a_missing_photo_stops_no_copy(
    serve, visit, search, cli, own_photos, drawn
):
    client = serve(own_photos)
    client.bench.arguments += ["--labels", str(drawn.labels), "--no-adapter"]
    client.call("name", name="red and blue", query="red AND blue")
    for image in ("0100.png", "0101.png"):
        client.answer(image, "red", not drawn.truth["red"][image])
    page = visit(client, "&q=NOT+red+and+blue&p=0.7", permissions=["clipboard-read", "clipboard-write"])
    matches = {name: p for name, p in client.ranked("NOT (red AND blue)").items() if p >= 0.7}
    expect(page.locator("#count strong")).to_have_text(str(len(matches)))
    button(page, "Export").click()
    button(page, "Copy the command").click()
    expect(page.locator("#toast")).to_have_text("The command is copied")
    program, *words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert program == "visualgebra"
    assert probabilities(cli(*words, "--format", "csv")) == pytest.approx(matches, abs=1e-3)
    (own_photos / next(iter(matches))).unlink()
    button(page, "Copy files").click()
    expect(page.locator(".exports")).to_contain_text(f"Copied {len(matches) - 1} to")
    expect(page.locator(".exports")).to_contain_text("Left out: 1 picture")
