"""The main flow in Firefox. Playwright cannot drive a system's own Firefox, so Mozilla's Marionette does."""

import shutil

import pytest
from tabs import standing

mozilla = pytest.importorskip("marionette_driver")
Keys, errors = mozilla.keys.Keys, mozilla.errors


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("there is no firefox-esr or firefox on PATH")
    driver = mozilla.marionette.Marionette(port=0, bin=program, headless=True, workspace=tmp_path, gecko_log="-")
    try:
        driver.start_session()
        yield driver
    finally:
        driver.cleanup()


def test_search_correct_teach_review_audit_and_export(serve, firefox):
    def until(selector, holds):
        """Return the element as soon as something holds of it."""
        wait = mozilla.Wait(
            firefox, 60, ignored_exceptions=(errors.NoSuchElementException, errors.StaleElementException)
        )
        return wait.until(
            lambda _: holds(found := firefox.find_element("css selector", selector)) and found, message=selector
        )

    def shows(selector, text=""):
        return until(selector, lambda found: found.is_displayed() and text in found.get_property("textContent"))

    def click(selector):
        until(selector, lambda found: found.is_displayed() and found.click() is None)

    def press(keys):
        firefox.actions.sequence("key", "keyboard").send_keys(keys).perform()

    client, first = serve(), '.tile[data-position="0"]'
    firefox.navigate(client.address)
    shows("#count", "160 pictures")
    press("red and not blue" + Keys.ENTER)
    shows("#count", f"{client.call('search', query='red AND NOT blue')['counts'][500]} matches")
    image = shows(f"{first} img").get_attribute("alt")
    firefox.actions.sequence("pointer", "mouse").pointer_move(0, 0, origin=shows(first)).perform()
    press("1n")
    shows(f"{first} .badge", "0%")
    assert standing(client) == {(image, "red"): False}
    press("u")
    shows("#toast", f"Undone: red in {image}")
    press(Keys.DOWN + Keys.ENTER)
    shows(".nodes", "blue")
    assert until("#detail img", lambda found: found.get_property("naturalWidth")).rect["width"] > 100
    press(Keys.ESCAPE)
    until("#detail", lambda found: not found.get_property("open"))

    click("[data-view=teach]")
    asked = shows("#teach .photo").get_attribute("title")
    press("y")
    shows(".best", "1 answer in this round")
    assert [image for image, _ in standing(client)] == [asked]
    click("[data-view=answers]")
    assert shows("#answers img").get_attribute("alt") == asked

    click("[data-view=audit]")
    click("#audit form button")
    click("#audit button.yes")
    shows("#audit aside h3", "Picture 2 of")
    click("[data-view=search]")
    until("#search", lambda found: found.get_attribute("aria-busy") == "false")
    click("#show-export")
    shows(".command", "visualgebra search")
