"""The line under the query box offers other meanings, each as one click."""

from tabs import expect


def test_another_meaning_is_one_click_away(serve, visit):
    client = serve()
    page = visit(client)
    page.locator("#query").fill("show me photos with red, blue")
    page.keyboard.press("Enter")
    both, either = (sum(p >= 0.5 for p in client.ranked(f"red {word} blue").values()) for word in ("AND", "OR"))
    assert both < either
    expect(page.locator("#count strong")).to_have_text(str(both))
    expect(page.locator("#reading .alternative")).to_have_text(["red OR blue"])
    expect(page.locator("#reading")).not_to_contain_text("did you mean:")
    page.locator("#reading .alternative").click()
    expect(page.locator("#query")).to_have_value("red OR blue")
    expect(page.locator("#count strong")).to_have_text(str(either))
    expect(page.locator("#reading .alternative")).to_have_count(0)
