"""No answer is lost or doubled, and each can be found again, changed and undone."""

import worlds
from tabs import Held, button, expect, name_at, run_query, standing, tile, vote

from visualgebra import Labels


def test_the_answers_view_changes_removes_renames_and_deletes(serve, visit):
    client = serve()
    for image, concept in (("0102.png", "red"), ("0100.png", "gren"), ("0101.png", "gren")):
        client.answer(image, concept, True)
    page = visit(client, "&view=answers")
    expect(page.locator(".concepts strong")).to_have_text(["gren", "red"])
    tally, latest = page.locator(".concepts span").first, page.locator("#answers .tile").first
    vote(latest, "gren: no").click()
    expect(tally).to_have_text("1 yes, 1 no")
    page.wait_for_timeout(600)  # or the next would be the second half of a double click
    vote(latest, "gren: no").click()
    expect(tally).to_have_text("1 yes, 0 no")
    page.keyboard.press("u")
    expect(tally).to_have_text("1 yes, 1 no")
    button(page, "Rename").click()
    page.get_by_label("New name").fill("price")
    page.keyboard.press("Enter")
    expect(page.locator("#sheet .error")).to_contain_text("would be read as a fact")
    page.get_by_label("New name").fill("green")
    expect(page.locator("#sheet .error")).to_have_text("")
    page.keyboard.press("Enter")
    expect(page.locator(".concepts strong")).to_have_text(["green", "red"])
    assert standing(client) == {("0100.png", "green"): True, ("0101.png", "green"): False, ("0102.png", "red"): True}
    button(page, "Delete").click()
    button(page, "Delete the answers").click()
    expect(page.locator(".concepts strong")).to_have_text(["red"])
    assert standing(serve()) == {("0102.png", "red"): True}


def test_undo_outlasts_a_reload_keeps_to_its_query_and_tells_the_truth(serve, visit):
    client = serve()
    page = visit(client, "&q=red")
    images = name_at(page, 0), name_at(page, 1)
    for position in (0, 1):
        tile(page, position).hover()
        page.keyboard.press("n")
        expect(tile(page, position).locator(".badge")).to_have_text("0%")
    run_query(page, "blue")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("u")
    expect(page.locator("#toast")).to_have_text("Nothing to undo here")
    page.go_back()
    page.reload()
    page.locator("#undo").click()
    expect(page.locator("#toast")).to_have_text(f"Undone: red in {images[1]}")
    assert standing(client) == {(images[0], "red"): False}
    client.call("remove_answers", concept="red")
    page.keyboard.press("u")
    expect(page.locator("#toast")).to_contain_text("Not saved")
    assert standing(client) == {}


def test_teach_takes_one_answer_for_each_picture_that_was_seen(serve, visit):
    client = serve()
    page = visit(client, "&q=red")
    pictures = Held(page, "**/picture/large/*")
    with page.expect_request("**/picture/large/*"):
        page.get_by_role("link", name="Teach").click()
    page.keyboard.press("y")
    pictures.release()
    photo = page.locator(".question .photo")
    first = photo.get_attribute("title")
    button(page, "No").click()
    expect(photo).not_to_have_attribute("title", first)
    second = photo.get_attribute("title")
    # A double click whose second half comes once the next picture shows. The page's clock decides, so it is stopped.
    button(page, "No").evaluate("""(no) => {
        const second = new MouseEvent("click", { detail: 2, bubbles: true, cancelable: true });
        no.dispatchEvent(Object.defineProperty(second, "timeStamp", { value: 0 }));
    }""")
    page.keyboard.press("y")
    expect(page.locator(".best")).to_contain_text("2 answers in this round")
    assert standing(client) == {(first, "red"): False, (second, "red"): True}


def test_a_key_over_a_tile_answers_right_after_a_search_and_while_the_model_is_busy(serve, visit):
    client = serve()
    page = visit(client)
    run_query(page, "red")
    images = [name_at(page, position) for position in range(3)]
    with client.bench.current_model():  # as a slow refit holds it
        for position in range(3):
            tile(page, position).hover()
            page.keyboard.press("y")
        expect(vote(tile(page, 2), "red: yes")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#query")).to_have_value("red")
    assert standing(client) == {(image, "red"): True for image in images}


def test_a_second_yes_in_a_single_valued_column_replaces_the_first(serve, visit, tmp_path):
    index, frame = worlds.shoes(200, seed=4)
    index.save(tmp_path / "index")
    client = serve(tmp_path / "index", Labels.from_frame(frame[:120], **worlds.ROLES), backbone=None)
    image = frame["image"][150]
    client.answer(image, "kind=boots", True)
    client.answer(image, "sandals", True)
    assert standing(client) == {(image, "kind=sandals"): True}
    assert client.ranked("sandals")[image] == 1
    assert image not in client.ranked("boots")
    expect(visit(client, "&view=answers").locator(".concepts strong")).to_have_text(["sandals"])
