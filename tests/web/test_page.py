"""The page, in Chromium."""

import re
import shutil
import threading
from urllib.parse import quote

import numpy as np
import pandas as pd
from tabs import Held, expect, name_at, standing, tile

from visualgebra import Labels
from visualgebra.language.nouns import NOUNS
from visualgebra.workspace.loading import Loader


def test_the_query_box_completes_reads_and_marks_and_the_address_follows(serve, visit):
    client = serve()
    page = visit(client)
    expect(page.locator("#count")).to_have_text("160 pictures")
    for letters in ("re", "a", "n", "bl"):
        page.keyboard.type(letters)
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#query")).to_have_value("red AND NOT blue")
    expect(page.locator("#reading button")).to_have_text(["red", "blue", "the whole search"])
    ranked = client.ranked("red AND NOT blue")
    expect(page.locator("#count strong")).to_have_text(str(sum(p >= 0.5 for p in ranked.values())))
    page.get_by_label("At least").fill("90")
    strict = str(sum(p >= 0.9 for p in ranked.values()))
    expect(page.locator("#count strong")).to_have_text(strict)
    for text, marked, cause in (
        ("red AND OR blue", "OR", "doubled operator"),
        ("red OR bleu", "bleu", "Nearest: blue"),
    ):
        page.locator("#query").fill(text)
        expect(page.locator("#query-marks mark")).to_have_text(marked)
        expect(page.locator("#reading")).to_contain_text(cause)
    page.keyboard.press("Enter")
    expect(page.locator("#empty")).to_contain_text("cannot run")
    page.go_back()
    expect(page.locator("#count strong")).to_have_text(strict)
    page.reload()
    expect(page.locator("#query")).to_have_value("red AND NOT blue")
    expect(page.locator("#count strong")).to_have_text(strict)


def test_the_grid_holds_still_under_the_pointer_and_then_follows(serve, visit):
    client = serve()
    page = visit(client, "&q=red")
    first, second = name_at(page, 0), name_at(page, 1)
    count = int(page.locator("#count strong").inner_text())
    tile(page, 0).hover()
    tile(page, 0).get_by_label("red: no").click()
    expect(page.locator("#rerank")).to_be_visible()
    expect(tile(page, 0).locator(".badge")).to_have_text("0%")
    assert (name_at(page, 0), name_at(page, 1), standing(client)) == (first, second, {(first, "red"): False})
    page.locator("h1").hover()
    expect(page.locator("#rerank")).to_be_hidden()
    assert name_at(page, 0) == next(iter(client.ranked("red"))) != first
    page.get_by_role("button", name="Undo").click()
    expect(tile(page, 0).locator("img")).to_have_attribute("alt", first)
    assert standing(client) == {}
    assert abs(int(page.locator("#count strong").inner_text()) - count) <= 1


def test_by_keyboard_alone_and_with_a_second_tab(serve, visit):
    client = serve()
    page = visit(client)
    page.keyboard.type("red AND blue")
    page.keyboard.press("Enter")
    expect(page.locator("#count")).to_contain_text("matches")
    image = name_at(page, 1)
    for key in ("ArrowDown", "ArrowRight", "2", "y", "n"):
        page.keyboard.press(key)
    expect(page.locator("#toast")).to_have_text("Saved: blue, no")
    for left in ({(image, "blue"): True}, {}):
        with page.expect_response("**/api/answer"):
            page.keyboard.press("u")
        assert standing(client) == left
    page.keyboard.press("Enter")
    expect(page.locator("#detail h2")).to_have_text(image)
    expect(page.locator("#detail .nodes .name")).to_have_text(["AND", "red", "blue"])
    expect(page.locator("#detail dl")).to_contain_text("price")
    page.keyboard.press("n")
    expect(page.locator("#detail").get_by_label("blue: no", exact=True)).to_have_attribute("aria-pressed", "true")
    other = visit(client, "&" + page.url.split("&", 1)[1])
    other.locator("#detail").get_by_label("blue: yes", exact=True).click()
    expect(other.locator("#toast")).to_have_text("Saved: blue, yes")
    page.keyboard.press("u")
    expect(page.locator("#toast")).to_contain_text("another tab")
    assert standing(client) == {(image, "blue"): True}
    page.keyboard.press("l")
    expect(page.locator("#query")).to_have_value(f"like={image}")
    expect(tile(page, 0).locator("img")).to_have_attribute("alt", image)


def test_a_new_concept_is_named_picked_and_taught_and_stays_text(serve, visit, drawn):
    client, truth = serve(), drawn.truth["green"]
    page = visit(client, "&q=" + quote('path="<*"'))
    expect(tile(page, 0).locator("img")).to_have_attribute("alt", f"{drawn.markup}.png")
    page.goto(client.address)
    page.get_by_role("button", name="New concept").click()
    page.keyboard.type(name := 'green &amp; "b" or (c)')
    page.keyboard.press("Enter")
    tile(page, int(truth.to_numpy().argmax())).get_by_label(f"{name}: yes").click()
    page.get_by_role("button", name="Ask me about more").click()
    expect(page.locator(".question h2")).to_have_text(f"Does this show {name}?")
    photo = page.locator(".question .photo")
    for _ in range(16):
        asked = photo.get_attribute("title")
        page.keyboard.press("y" if truth[asked] else "n")
        expect(photo).not_to_have_attribute("title", asked)
    page.keyboard.press("u")
    expect(photo).to_have_attribute("title", asked)
    expect(page.locator(".thumbnails img")).to_have_count(12)
    labels = Labels.read(client.bench.places.answers)
    assert (labels.concepts, len(labels)) == ([name], 16)
    assert labels.entries[0].truth().tolist() == truth[labels.ids].tolist()


def test_an_audit_ends_in_intervals_and_a_threshold_on_a_phone(serve, visit, drawn):
    client, truth = serve(), drawn.truth["red"]
    phone = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}
    page = visit(client, "&q=red&view=audit", **phone)
    page.get_by_role("button", name="Start the audit").tap()
    for number in range(1, 21):
        expect(page.locator("#audit h3")).to_contain_text(f"Picture {number} of")
        page.keyboard.press("y" if truth[page.locator("#audit .photo").get_attribute("title")] else "n")
    page.get_by_role("button", name="Estimate now").tap()
    expect(page.locator(".figures h3")).to_have_text(["True matches", "Precision", "Recall"])
    low, high = map(int, re.findall(r"\d+", page.locator(".figures p").first.inner_text()))
    assert low <= truth.sum() <= high
    page.get_by_label("I want a precision of").fill("75")
    page.get_by_role("button", name="Set the threshold").tap()
    expect(page.locator("#toast")).to_contain_text("The threshold is now")
    page.get_by_role("button", name="See the matches").tap()
    least = client.call("audit_threshold", query="red", precision=0.75)["threshold"]
    expect(page.locator("#count strong")).to_have_text(str(sum(p >= least for p in client.ranked("red").values())))
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 17, 24)"


def test_a_query_is_saved_used_and_exported(serve, visit, drawn):
    client = serve()
    page = visit(client, "&q=red+AND+blue")
    page.get_by_role("button", name="Saved queries").click()
    page.get_by_label("Name for this query").fill(drawn.markup)
    page.keyboard.press("Enter")
    page.locator(".named strong").click()
    expect(page.locator("#query")).to_have_value(f'"{drawn.markup}"')
    expect(page.locator("#search")).to_have_attribute("aria-busy", "false")
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_text("Download").click()
    matches = [name for name, p in client.ranked("red AND blue").items() if p >= 0.5]
    assert pd.read_csv(download.value.path())["id"].tolist() == matches
    page.get_by_role("button", name="Copy files").click()
    expect(page.locator(".exports")).to_contain_text(f"Copied {len(matches)} to")


def test_a_hundred_thousand_results_take_a_few_dozen_tiles(serve, visit, tmp_path):
    np.save(tmp_path / "vectors.npy", vectors := np.random.default_rng(0).normal(size=(100_000, 4)))
    (tmp_path / "ids.txt").write_text("".join(f"{number}.jpg\n" for number in range(len(vectors))))
    (tmp_path / "labels.csv").write_text("image,red\n" + "".join(f"{n}.jpg,{vectors[n, 0] > 0}\n" for n in range(40)))
    client = serve(tmp_path / "vectors.npy", tmp_path / "labels.csv", ids=tmp_path / "ids.txt", backbone=None)
    page = visit(client, "&q=red&p=0")
    total = 100_000 - int((vectors[:40, 0] <= 0).sum())
    expect(page.locator("#count strong")).to_have_text(f"{total:,}")
    tile(page, 0).press("End")
    last = tile(page, total - 1)
    expect(last).to_be_in_viewport()
    expect(last.locator(".no-picture")).to_have_text(re.compile(r"\d+\.jpg"))
    assert vectors[int(last.locator(".no-picture").inner_text().split(".")[0]), 0] < -2
    assert page.locator(".tile").count() < 60


def test_a_failure_says_why_and_the_part_that_is_embedded_can_be_searched(serve, visit, drawn, tmp_path, monkeypatch):
    go_on, embedded = threading.Event(), Loader._embedded

    def pause_midway(self, done, total, partial):
        embedded(self, done, total, partial)
        if self.snapshot and len(self.snapshot.index) >= 40:
            go_on.wait(60)

    monkeypatch.setattr(Loader, "_embedded", pause_midway)
    monkeypatch.setattr("visualgebra.workspace.loading._PAUSE", 0)
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path / "cache"))
    (folder := tmp_path / "photos").mkdir()
    client = serve(folder)
    page = visit(client, "&q=red")
    expect(page.locator("#waiting")).to_contain_text("there are no images")
    shutil.copytree(drawn.folder, folder, dirs_exist_ok=True)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#progress")).to_contain_text(re.compile(r"Embedding: \d+ of 160\. Results are from"))
    expect(page.locator("#count")).to_have_text(re.compile(r"\d+ matches of (?!160)\d+"))
    go_on.set()
    expect(page.locator("#count")).to_contain_text("of 160")
    expect(page.locator("#progress")).to_be_hidden()


def test_an_error_clears_as_soon_as_it_is_mended(serve, visit):
    page = visit(serve())
    page.locator("#query").fill("red AND (blue")
    expect(page.locator("#reading .error")).to_be_visible()
    Held(page, "**/api/read")
    page.keyboard.type(")")
    assert page.locator("#reading .error, #query-marks mark").count() == 0


def test_completion_knows_the_common_nouns_and_leaves_a_small_word_alone(words, visit):
    page = visit(words)
    expect(page.locator("#count")).to_have_text("60 pictures")
    for typed, completed in (
        ("dog on", "dog on "),
        ("dog in", "dog in "),
        ("fire hy", '"fire hydrant" '),
        ("gira", "giraffe "),
    ):
        page.locator("#query").fill(typed)
        page.keyboard.press("Tab")
        expect(page.locator("#query")).to_have_value(completed)
    assert set(NOUNS) <= {each["text"].strip('"') for each in words.call("status")["concepts"]}


def test_a_page_of_tiles_that_failed_is_asked_for_again(serve, visit):
    page = visit(serve())
    expect(tile(page, 0).locator("img")).to_be_visible()
    page.route("**/api/page", lambda route: route.abort(), times=1)
    tile(page, 0).press("End")
    expect(page.locator("#toast")).to_contain_text("does not answer")
    expect(tile(page, 159).locator("img")).to_be_visible()


def test_an_address_from_an_earlier_start_says_what_to_do(serve, visit):
    client = serve()
    page = visit(client)
    expect(page.locator("#count")).to_have_text("160 pictures")
    page.context.clear_cookies()
    expect(page.locator("#waiting h2")).to_have_text("Open the newest address")
    page.goto(client.address + "old")
    expect(page.locator("body")).to_contain_text("Open the address that visualgebra serve printed")
