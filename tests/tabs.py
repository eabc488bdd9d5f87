"""Looking at a tab of the app, for the browser tests."""

from playwright.sync_api import expect

expect.set_options(timeout=15_000)


def tile(page, position):
    return page.locator(f'.tile[data-position="{position}"]')


def name_at(page, position):
    return tile(page, position).locator("img").get_attribute("alt")


def vote(within, label):
    """The button with just this label, such as `red: no`."""
    return within.get_by_label(label, exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def run_query(page, query):
    """Type a query, and wait for its results."""
    page.locator("#query").fill(query)
    page.keyboard.press("Enter")
    expect(page).to_have_title(f"{query} · visualgebra")
    expect(page.locator("#search")).to_have_attribute("aria-busy", "false")


def standing(client):
    """The answers that count, by image and concept."""
    return {(each.image, each.concept): each.value for each in client.bench.current_answers}


class Held:
    """Keeps back a tab's requests to some addresses, until `release`."""

    def __init__(self, page, pattern):
        self.routes = []
        page.route(pattern, lambda route: route.continue_() if self.routes is None else self.routes.append(route))

    def release(self):
        routes, self.routes = self.routes, None
        for route in routes:
            route.continue_()
