"""The check view, in which each doubtful label is settled with one key."""

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from visualgebra import Labels

expect.set_options(timeout=60_000)


def clearest(drawn, channel):
    """Return the names of the pictures, from the one with least of a colour to the one with most."""
    values = {name: Image.open(drawn.folder / name).getpixel((0, 0))[channel] for name in drawn.truth.index}
    return list(pd.Series(values).sort_values().index)


def test_each_suspect_is_settled_with_one_key_and_can_be_undone(serve, visit, drawn):
    frame, names = drawn.truth[["red"]].copy(), clearest(drawn, 0)
    frame.loc[names[0], "red"], frame.loc[names[-1], "red"] = True, False
    client = serve(labels=Labels.from_frame(frame))
    page = visit(client)
    page.get_by_role("link", name="Check").click()
    photo, ready = page.locator("#check .photo"), page.locator('#check .question[aria-busy="false"]')
    asked = []
    for number in range(2):
        expect(page.locator("#check aside")).to_contain_text(f"{number} of")
        expect(ready).to_be_visible()
        asked.append(photo.get_attribute("title"))
        expect(page.locator("#check h3")).to_have_text(f"Your labels say {'yes' if frame['red'][asked[-1]] else 'no'}")
        page.keyboard.press("y" if drawn.truth["red"][asked[-1]] else "n")
    expect(page.locator("#check")).to_contain_text("and 2 corrected")
    assert set(asked) == {names[0], names[-1]}
    ranked = client.ranked("red")
    assert ranked[names[-1]] == 1 and ranked.get(names[0], 0) == 0
    page.keyboard.press("u")
    expect(page.locator("#check aside")).to_contain_text("and 1 corrected")
    expect(photo).to_have_attribute("title", asked[-1])


def test_to_deny_a_value_asks_about_the_likelier_one(serve, drawn):
    frame = pd.DataFrame({"shade": drawn.truth["green"].map({True: "light", False: "dark"})})
    frame.loc[wrong := clearest(drawn, 1)[0], "shade"] = "light"
    client = serve(labels=Labels.from_frame(frame))
    seen = []
    for value in (False, True):
        first = client.call("suspects", skipped=[])["questions"][0]
        seen.append((first["name"], first["concept"]["label"], first["label"]))
        passed = client.call("suspects", skipped=[[first["key"], first["concept"]["name"]]])["questions"]
        assert wrong not in [each["name"] for each in passed]
        client.call("answer", key=first["key"], concept=first["concept"]["name"], value=value, asked="check")
    assert seen == [(wrong, "light", True), (wrong, "dark", False)]
    found = client.call("suspects", skipped=[])
    assert found["corrected"] == 1 and wrong not in [each["name"] for each in found["questions"]]


def test_a_doubtful_label_shows_its_box(serve, visit, drawn, tmp_path):
    kinds = drawn.truth["red"].map({True: "red", False: "plain"})
    kinds[clearest(drawn, 0)[0]] = "red"
    sides = {"width": 8, "height": 8, "xmin": 2, "ymin": 0, "xmax": 6, "ymax": 4}
    kinds.rename("class").to_frame().assign(**sides).to_csv(tmp_path / "boxes.csv")
    client = serve(labels=tmp_path / "boxes.csv")
    page = visit(client, "&view=check")
    expect(page.locator("#check h3")).to_be_visible()
    if page.text_content("#check h3") == "Your labels say no":  # that it is plain
        page.keyboard.press("s")
    expect(page.locator("#check aside")).to_contain_text("What they name is outlined")
    photo, box = (page.locator(f"#check {each}").bounding_box() for each in (".photo", ".box"))
    side = min(photo["width"], photo["height"])
    assert (box["width"], box["x"] - photo["x"]) == pytest.approx((side / 2, photo["width"] / 2 - side / 4), abs=2)


def test_with_no_labels_there_is_nothing_to_check(serve):
    client = serve(labels=None)
    assert not client.call("status")["labelled"]
    assert "no label file" in client.call("suspects", expect=400, skipped=[])["error"]
