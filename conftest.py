"""What the examples in docstrings may assume: made-up shoes, a model of them, and an empty working folder."""

import pytest


@pytest.fixture(scope="session")
def _shoes():
    import worlds

    from visualgebra import Labels
    from visualgebra.evaluation import PairImages, PairSplit

    index, frame = worlds.shoes(400, seed=0, noise=0.25)
    labels = Labels.from_frame(frame[:300], **worlds.ROLES)
    truth = Labels.from_frame(frame, **worlds.ROLES)
    images = PairImages.of(index.embeddings, list(zip(frame["material"], frame["kind"], strict=True)))
    split, algebra = PairSplit.holding_out(images, [0, 5, 10]), worlds.quick().fit(index, labels)
    return {"index": index, "labels": labels, "truth": truth, "algebra": algebra, "split": split}


@pytest.fixture(autouse=True)
def _examples(request):
    if isinstance(request.node, pytest.DoctestItem):
        folder, patch = request.getfixturevalue("tmp_path"), request.getfixturevalue("monkeypatch")
        patch.setenv("VISUALGEBRA_CACHE", str(folder / ".cache"))
        patch.setenv("VISUALGEBRA_DATA", str(folder / ".data"))
        patch.chdir(folder)
        if not request.node.name.startswith(("visualgebra.language", "visualgebra.english", "visualgebra.logic")):
            request.node.dtest.globs |= request.getfixturevalue("_shoes")
