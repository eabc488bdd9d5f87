"""Why a download failed. The hub's own client runs, against a stand-in for its server that opens no connection."""

import httpx2
import pytest
from huggingface_hub import constants, set_client_factory
from huggingface_hub.utils._http import default_client_factory

from visualgebra import BackboneError
from visualgebra.backbones.backbone import resolve

COMMIT = "a" * 40


@pytest.fixture
def answer(tmp_path, monkeypatch):
    """Call it with the hub's refusal. With `listed`, the model's files can be listed, as a gated model's can."""

    def refuse(status, code=None, *, listed=False):
        def handle(request):
            if listed and "/tree/" in request.url.path:
                return httpx2.Response(200, json=[{"type": "file", "path": "config.json", "size": 2, "oid": COMMIT}])
            if listed and request.url.path.startswith("/api/"):
                return httpx2.Response(200, json={"id": "some/model", "sha": COMMIT})
            return httpx2.Response(status, headers={"X-Error-Code": code} if code else {})

        set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(handle)))

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    yield refuse
    set_client_factory(default_client_factory)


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
    ],
)
def test_a_refusal_is_not_blamed_on_the_network(answer, name, status, code, listed, cause):
    answer(status, code, listed=listed)
    with pytest.raises(BackboneError, match=cause) as caught:
        resolve(name)
    assert "network" not in str(caught.value)
