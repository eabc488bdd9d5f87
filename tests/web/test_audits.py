"""An audit lasts, with the threshold that it set, and does not stand in the way of teaching."""

import re

from tabs import button, expect, run_query


def test_only_answers_about_its_own_concepts_make_an_audit_old(serve, drawn):
    client = serve()
    audited = [each["name"] for each in client.audit("red", drawn.truth["red"], 20)["done"]]
    for concept, is_old in (("blue", False), ("green", False), ("red", True)):
        for name in audited:
            client.answer(name, concept, bool(drawn.truth[concept][name]))
        assert bool(client.call("audit", query="red")["old"]) == is_old


def test_an_audit_of_every_photo_leaves_teach_a_way_on_and_can_be_deleted(serve, visit, drawn):
    client = serve()
    client.call("audit_draw", query="red", size=200)
    assert client.call("questions", query="blue", concept="", skipped=[])["questions"]
    page = visit(client, "&q=red&view=teach")
    button(page, "Ask about them anyway").click()
    expect(page.locator("#teach .question h2")).to_contain_text("red")
    page.get_by_role("link", name="Audit").click()
    button(page, "Review the answers").click()
    button(page, "Delete this audit").click()
    expect(button(page, "Start the audit")).to_be_visible()
    assert client.call("questions", query="red", concept="", skipped=[])["questions"]
    button(page, "Undo that").click()
    expect(page.locator("#audit aside h3")).to_have_text("Picture 1 of 110")


def test_a_precision_that_is_out_of_reach_is_told_apart_from_the_best(serve, drawn):
    client = serve(labels=None)
    for name, value in drawn.truth["red"][:20].items():
        client.answer(name, "red", value)
    client.audit("red AND path=01*", drawn.truth["red"], 30)
    message = client.call("audit_threshold", 400, query="red AND path=01*", precision=1)["error"]
    assert re.match(r"A precision of 100% cannot be reached for .*: the audit supports \d\d% at most", message)


def test_the_threshold_of_an_audit_outlasts_a_restart_and_is_in_the_address(serve, visit, drawn):
    client = serve()
    client.call("name", name="ripe", query="red", threshold=0.25)
    client.audit("red", drawn.truth["red"], 30)
    least = client.call("audit_threshold", query="red", precision=0.75)["threshold"]
    assert least not in (0.25, 0.5)
    page = visit(serve())
    for query in ("red", "ripe"):
        run_query(page, query)
        assert page.url.endswith(f"&p={least}")
