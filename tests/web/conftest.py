"""A real server on a few drawn pictures, and a real Chromium to look at it."""

import http.client
import json
import shutil
import threading
import time
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
import scene_world
import worlds
from PIL import Image

from visualgebra import Labels
from visualgebra.web.pictures import key_of
from visualgebra.web.server import Server
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.options import Options
from visualgebra.workspace.places import Places
from visualgebra.workspace.workspace import Workspace

COUNT, LABELLED = 160, 50
MARKUP = "<img src=x onerror=alert(1)>"


class Client:
    def __init__(self, address):
        self.address, self.parts = address, urlsplit(address)

    def request(self, path, body=None, *, token=True, **headers):
        connection = http.client.HTTPConnection(self.parts.netloc)
        path += ("&" if "?" in path else "?") + self.parts.query if token else ""
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        reply = SimpleNamespace(status=response.status, headers=response.headers, body=response.read())
        connection.close()
        return reply

    def call(self, route, expect=200, **fields):
        reply = self.request(f"/api/{route}", json.dumps(fields))
        assert reply.status == expect, reply.body
        return json.loads(reply.body)

    def answer(self, image, concept, value, **more):
        return self.call("answer", key=key_of(image), concept=concept, value=value, asked="grid", **more)

    def look_again(self):
        """Wait until the server has seen what changed in its folder."""
        loads, deadline = self.bench.loader.loads, time.monotonic() + 60
        while self.call("status")["folder"] == loads and time.monotonic() < deadline:
            self.bench.loader.wait(60)

    def audit(self, query, truth, size):
        """Draw an audit and answer all of it. Return its last state."""
        state = self.call("audit_draw", query=query, size=size)
        while state["next"]:
            first = state["next"][0]
            given = {"query": query, "file": state["file"], "turn": first["turn"]}
            state = self.call("audit_answer", **given, value=bool(truth[first["name"]]))
        return state

    def ranked(self, query):
        found = self.call("search", query=query)["id"]
        items = self.call("page", order=found, scores=found, concepts=[], start=0, count=500)["items"]
        return {item["name"]: item["p"] for item in items}


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """Pictures of four coloured squares, whose first one decides what is true. `green` is in no label file."""
    folder = worlds.paint(tmp_path_factory.mktemp("drawn") / "photos", COUNT)
    (folder / "0159.png").rename(folder / f"{MARKUP}.png")
    names = sorted(path.name for path in folder.iterdir())
    colours = np.array([Image.open(folder / name).getpixel((0, 0)) for name in names])
    truth = pd.DataFrame(colours > 127, index=pd.Index(names, name="image"), columns=["red", "green", "blue"])
    given = truth[["red", "blue"]].assign(price=np.arange(COUNT) + 0.5).iloc[:LABELLED]
    given.to_csv(folder.parent / "labels.csv")
    return SimpleNamespace(folder=folder, truth=truth, labels=folder.parent / "labels.csv", markup=MARKUP)


@pytest.fixture
def own_photos(drawn, tmp_path):
    """A copy of the drawn pictures, which a test may change."""
    return shutil.copytree(drawn.folder, tmp_path / "photos")


@pytest.fixture
def serve(drawn, tmp_path, monkeypatch):
    """Starts a server, by default on the drawn pictures and their labels, and gives a client of it."""
    monkeypatch.setenv("VISUALGEBRA_DATA", str(tmp_path / "data"))
    running = []

    def start(folder=drawn.folder, labels=drawn.labels, *, wait=True, **options):
        options = {"backbone": worlds.tiny_backbone(), "adapter": False} | options
        labels = Labels.read(labels) if isinstance(labels, Path) else labels
        bench = Workbench(Workspace(Options(folder, **options), labels, places=Places.of(folder)))
        server = Server(bench, 0)
        running.append((bench, server, thread := threading.Thread(target=server.run)))
        thread.start()
        bench.loader.start()
        assert not wait or bench.loader.wait(120)
        client = Client(server.address)
        client.bench = bench
        return client

    yield start
    for bench, server, _ in running:
        bench.loader.stop()
        server.stop()
    for _, _, thread in running:
        thread.join()


@pytest.fixture
def serve_scenes(serve, tmp_path, monkeypatch):
    """Starts a server with no labels, on made-up scenes with blank pictures. Its client has their `truth`."""
    scene_world.use_tower(monkeypatch)

    def start(make_scenes, count):
        index, truth = make_scenes(count, 0, tmp_path)
        for name in index.ids:
            Image.new("RGB", (60, 30)).save(tmp_path / name)
        index.save(tmp_path / "index")
        client = serve(tmp_path / "index", None, backbone=None, images=tmp_path)
        client.truth = truth
        return client

    return start


@pytest.fixture
def words(serve_scenes):
    return serve_scenes(scene_world.scenes, 60)


@pytest.fixture
def client_of():
    return Client


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Opens a tab. The test fails on any script error, alert, broken policy or request to another address."""
    contexts, problems = [], []

    def open_tab(client, more="", **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1100, "height": 700}} | options))
        page = contexts[-1].new_page()
        home = f"http://{client.parts.netloc}/"
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.on("request", lambda request: request.url.startswith(home) or problems.append(request.url))
        page.goto(client.address + more)
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert problems == []
