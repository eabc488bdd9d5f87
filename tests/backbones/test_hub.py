"""Why a download failed. The hub's own client runs, against a stand-in for its server that opens no connection."""

import hashlib
import shlex
import ssl
import time
from pathlib import Path

import httpx2
import pytest
from huggingface_hub import constants, set_client_factory
from huggingface_hub.cli.hf import app
from huggingface_hub.utils._http import default_client_factory

from visualgebra import BackboneError
from visualgebra.backbones.backbone import resolve

COMMIT = "a" * 40
TINY_MODEL = Path(__file__).parents[1] / "storage" / "samples" / "v3" / "tuned" / "base"


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Call it with a function from a request to the hub's response."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)  # the client waits before it tries again
    monkeypatch.setattr("urllib.request.getproxies", dict)
    yield lambda handle: set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(handle)))
    set_client_factory(default_client_factory)


@pytest.fixture
def answer(serve):
    """Call it with the hub's refusal. With `listed`, the model's files can be listed, as a gated model's can."""

    def refuse(status, code=None, *, listed=False):
        def handle(request):
            if listed and "/tree/" in request.url.path:
                return httpx2.Response(200, json=[{"type": "file", "path": "config.json", "size": 2, "oid": COMMIT}])
            if listed and request.url.path.startswith("/api/"):
                return httpx2.Response(200, json={"id": "some/model", "sha": COMMIT})
            return httpx2.Response(status, headers={"X-Error-Code": code} if code else {})

        serve(handle)

    return refuse


@pytest.mark.parametrize(
    "name, status, code, listed, cause",
    [
        (
            "some/model",
            401,
            "GatedRepo",
            True,
            "is gated: ask for access at https://huggingface.co/some/model.*HF_TOKEN",
        ),
        ("some/model", 403, "GatedRepo", False, "is gated"),
        ("some/model@v9", 404, "RevisionNotFound", False, "has no revision 'v9'"),
        (f"some/model@{COMMIT}", 404, "RevisionNotFound", False, f"has no revision '{COMMIT}'"),
        ("some/model", 401, None, False, "no model some/model that you can see: check its name. If it is private"),
        ("some/model", 403, None, True, "refused access.*HF_TOKEN"),
        ("some/model", 429, None, False, "too many requests.*Wait"),
        ("some/model", 429, None, True, "too many requests.*Wait"),
        ("some/model", 407, None, False, "the proxy refused"),
        ("some/model", 503, None, True, "answers with error 503"),
    ],
)
def test_a_refusal_is_not_blamed_on_the_network(answer, name, status, code, listed, cause):
    answer(status, code, listed=listed)
    with pytest.raises(BackboneError, match=cause) as caught:
        resolve(name)
    assert "network" not in str(caught.value)


@pytest.mark.parametrize(
    "error, reason, proxies, cause",
    [
        (httpx2.ConnectError, ssl.SSLCertVerificationError(1, "self-signed"), {}, "certificate.*SSL_CERT_FILE"),
        (httpx2.ProxyError, None, {}, "the proxy refused.*HTTPS_PROXY"),
        (httpx2.ConnectError, ConnectionRefusedError(), {"https": "http://me:secret@proxy.invalid"}, "the proxy"),
        (httpx2.ConnectError, ConnectionRefusedError(), {}, "connect to the network"),
    ],
)
def test_a_failed_connection_names_its_cause(serve, monkeypatch, error, reason, proxies, cause):
    def handle(request):
        raise error("failed") from reason

    serve(handle)
    monkeypatch.setattr("urllib.request.getproxies", lambda: proxies)
    monkeypatch.setattr("urllib.request.proxy_bypass", lambda host: False)
    with pytest.raises(BackboneError, match=cause) as caught:
        resolve("some/model")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
def test_the_advice_for_damaged_files_mends_them(serve, name):
    files = {path.name: path.read_bytes() for path in TINY_MODEL.iterdir()}
    hashes = {each: hashlib.sha1(content).hexdigest() for each, content in files.items()}

    def handle(request):
        if "/tree/" in request.url.path:
            tree = [{"type": "file", "path": each, "size": len(files[each]), "oid": hashes[each]} for each in files]
            return httpx2.Response(200, json=tree)
        if request.url.path.startswith("/api/"):
            return httpx2.Response(200, json={"id": "some/model", "sha": COMMIT})
        wanted = request.url.path.rpartition("/")[2]
        return httpx2.Response(200, content=files[wanted], headers={"ETag": hashes[wanted], "X-Repo-Commit": COMMIT})

    serve(handle)
    backbone = resolve("some/model")
    (backbone.files() / name).write_bytes(files[name][:-40])
    with pytest.raises(BackboneError, match="cannot load the model.*run: hf download") as caught:
        backbone.network()
    app(shlex.split(str(caught.value).partition("run: hf ")[2]), standalone_mode=False)
    assert (backbone.files() / name).read_bytes() == files[name]
    assert backbone.network().model.config.hidden_size == 8
