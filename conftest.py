"""What the examples in docstrings may assume: `index`, `labels` and `algebra`, and an empty working folder."""

import pytest


@pytest.fixture(scope="session")
def _shoes():
    import worlds

    from visualgebra import Labels

    index, frame = worlds.shoes(400, seed=0, noise=0.25)
    labels = Labels.from_frame(frame[:300], **worlds.ROLES)
    truth = Labels.from_frame(frame, **worlds.ROLES)
    return {"index": index, "labels": labels, "truth": truth, "algebra": worlds.quick().fit(index, labels)}


@pytest.fixture(autouse=True)
def _examples(request):
    if isinstance(request.node, pytest.DoctestItem):
        folder, patch = request.getfixturevalue("tmp_path"), request.getfixturevalue("monkeypatch")
        patch.setenv("VISUALGEBRA_CACHE", str(folder / ".cache"))
        patch.chdir(folder)
        if not request.node.name.startswith(("visualgebra.language", "visualgebra.logic")):
            request.node.dtest.globs |= request.getfixturevalue("_shoes")
