import json
import shutil

import pytest
from PIL import Image

from visualgebra import VisualgebraError
from visualgebra.web.guard import MAX_REQUEST_BYTES
from visualgebra.web.pictures import key_of
from visualgebra.web.routes import make_app
from visualgebra.web.server import Server


def test_every_route_needs_the_token(serve):
    client = serve()
    routes = make_app(client.bench).routes
    assert len(routes) > 40
    for route in routes:
        path, body = route.path.format(size="small", key=key_of("0000.png")), "{}" if "POST" in route.methods else None
        assert client.request(path, body, token=False).status == 401
        assert client.request(f"{path}?token=é".replace("é", "%C3%A9"), body, token=False).status == 401
    assert "set-cookie" not in client.request("/", token=False).headers
    cookie = client.request("/").headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=Strict" in cookie
    assert client.request("/api/status", "{}", token=False, Cookie=cookie.split(";")[0]).status == 200


def test_other_hosts_and_pages_are_refused_even_with_the_token(serve):
    client = serve()
    port = client.parts.port
    assert client.parts.hostname == "127.0.0.1"
    refused = [
        {"Host": f"photos.example:{port}"},
        {"Host": f"localhost.example:{port}"},
        {"Origin": "https://photos.example"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ]
    assert [client.request("/api/save", "{}", **headers).status for headers in refused] == [403] * len(refused)
    assert not client.bench.places.out.exists()
    assert client.request("/api/status", "{}", Host="localhost:9000", Origin="http://localhost:9000").status == 200


def test_large_and_malformed_requests_get_one_error(serve):
    client = serve()
    assert client.request("/api/read", "", **{"Content-Length": MAX_REQUEST_BYTES + 1}).status == 413
    assert client.request("/api/read", "", **{"Transfer-Encoding": "chunked"}).status == 413
    assert "at most 4000" in client.call("read", 422, query="a" * 4001)["error"]
    for body in ("[", "[]", '{"query": 1}', '{"query": "red", "bench": 1}', "[" * 100_000, '{"query": "\\ud800"}'):
        reply = client.request("/api/read", body)
        assert (reply.status, list(json.loads(reply.body))) == (422, ["error"])
    assert client.request("/matches.csv?ranking=none&threshold=2").status == 422


def test_only_indexed_images_are_served(serve, drawn, tmp_path):
    folder = shutil.copytree(drawn.folder, tmp_path / "photos")
    client = serve(folder)
    for path in (tmp_path / "beside.png", folder / "later.png"):
        Image.new("RGB", (4, 4)).save(path)
    assert client.request(f"/picture/large/{key_of('0000.png')}").body.startswith(b"\xff\xd8")
    for name in ("../beside.png", str(tmp_path / "beside.png"), "later.png", "./0000.png"):
        assert client.request(f"/picture/large/{key_of(name)}").status == 404
        client.answer(name, "red", True, expect=404)
    for path in ("/picture/large/%FF", "/picture/large/a", "/static/../routes.py", "/static/%2e%2e/routes.py"):
        assert client.request(path).status == 404


def test_a_port_in_use_is_one_error(serve):
    client = serve()
    with pytest.raises(VisualgebraError, match="already in use. Choose another --port"):
        Server(client.bench, client.parts.port)
