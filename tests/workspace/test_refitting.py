"""Labels added to one concept leave the cached scores of the others."""

import numpy as np
import pytest
import worlds

from visualgebra import Algebra, Labels
from visualgebra.search import cached_scores
from visualgebra.workspace.refitting import fit_or_refit

INDEX, FRAME = worlds.shoes(300, seed=0)
NAMES = ["red", "zipper", "buckle"]


@pytest.fixture
def search(tmp_path, monkeypatch):
    """Fits as a command does, and gives the scores and the number of columns that had to be scanned."""
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path))
    monkeypatch.setattr(cached_scores, "MIN_IMAGES", 100)

    def run(frame):
        before = set(tmp_path.glob("columns/*"))
        scores = fit_or_refit(Algebra(), INDEX, Labels.from_frame(frame))[0].decision_function(INDEX, NAMES)
        return scores, len(set(tmp_path.glob("columns/*")) - before)

    return run


def labelled(**counts):
    frame = FRAME[["image", *NAMES]].copy()
    for name in NAMES:
        frame.loc[counts.get(name, 100) :, name] = np.nan
    return frame.dropna(subset=NAMES, how="all")


def test_only_the_concept_that_gained_labels_is_scanned_again(search):
    first, scanned = search(labelled())
    second, again = search(labelled(red=150)[::-1])
    assert (scanned, again) == (3, 1)
    assert (first != second).any(0).tolist() == [True, False, False]
    assert search(labelled(red=150)[::-1])[1] == 0


def corrected():
    frame = labelled(red=150)
    frame.loc[0, "red"] = 1 - frame.loc[0, "red"]
    return frame


@pytest.mark.parametrize(
    "frame", [corrected(), labelled(red=150)[1:], labelled(red=250), labelled(red=120, zipper=120)]
)
def test_any_larger_change_gets_a_whole_fit(search, frame):
    search(labelled())
    whole = Algebra().fit(INDEX, Labels.from_frame(frame))
    np.testing.assert_allclose(search(frame)[0], whole.decision_function(INDEX.embeddings, NAMES), atol=1e-4)


def test_the_commands_update_and_say_so_but_fit_fits_all(search, cli, tmp_path):
    INDEX.save(tmp_path / "index")
    for count, command, updates in ((100, "search", False), (150, "search", True), (150, "fit", False)):
        labelled(red=count).to_csv(tmp_path / "labels.csv", index=False)
        rest = ["red"] if command == "search" else ["--model", tmp_path / "model"]
        result = cli(command, tmp_path / "index", *rest, "--labels", tmp_path / "labels.csv")
        assert (result.status, "refitted only red" in result.err) == (0, updates)
