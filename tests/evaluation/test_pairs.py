import numpy as np
import pytest
import worlds

from visualgebra.evaluation import PairImages, PairSplit, pair_metrics, run_pair_method
from visualgebra.papers import pair_baselines


@pytest.fixture(scope="module")
def split():
    index, frame = worlds.shoes(1200, seed=8, noise=0.25)
    images = PairImages.of(index.embeddings, list(zip(frame["material"], frame["kind"], strict=True)))
    return PairSplit.holding_out(images, [0, 5, 10])


def test_tuning_never_sees_a_test_pair_or_image(split):
    tuning = split.for_tuning()
    assert set(tuning.unseen) < set(split.seen)
    assert len(tuning.train) + len(tuning.test) == len(split.train)
    assert np.isin(split.test.pairs, split.seen).sum() / len(split.train) == pytest.approx(1 / 9, abs=0.01)


def test_the_metrics_agree_with_a_plain_sweep(split):
    truth, rng = split.test.pairs, np.random.default_rng(0)
    scores = rng.normal(size=(len(truth), 12)) + 1.5 * np.eye(12)[truth]
    unseen, novel = np.isin(np.arange(12), split.unseen), np.isin(truth, split.unseen)

    def accuracy(shift):
        right = (scores + shift).argmax(1) == truth
        return right[~novel].mean(), right[novel].mean()

    found = pair_metrics(split, scores, bias=0.3)
    assert (found["seen"], found["open"]) == accuracy(0.3 * unseen)
    assert found["closed"] == found["best_unseen"] == accuracy(99 * unseen)[1]
    assert found["with_object"] == accuracy(0.3 * unseen + 99 * (np.arange(12) % 4 == truth[:, None] % 4))[1]
    assert found["h_mean"] == pytest.approx(2 / (1 / found["closed"] + 1 / found["open"]))
    seen, other = np.array([accuracy(bias * unseen) for bias in np.linspace(-8, 8, 4000)]).T
    assert found["area"] == pytest.approx(np.trapezoid(seen, other), abs=1e-3)
    assert found["best_harmonic"] == pytest.approx(2 / sum(1 / np.array(accuracy(found["best_bias"] * unseen))))
    assert found["best_harmonic"] == pytest.approx((2 * seen * other / (seen + other)).max(), abs=3e-3)


METHODS = {
    "visprod_svm": {"penalty": 30},
    "visprod_nn": {"epochs": 6},
    "analogous_attr": {"penalty": 30, "rank": 6},
    "redwine": {"epochs": 40, "rate": 1e-2},
    "label_embed": {"epochs": 40, "rate": 1e-2, "word_vectors": None},
    "label_embed_plus": {"epochs": 30, "rate": 1e-2, "word_vectors": None},
    "paper_operators": {
        "epochs": 30,
        "width": 16,
        "learning_rate": 1e-2,
        "operator_learning_rate": 1e-3,
        "word_vectors": None,
    },
    "ours": {"steps": 20},
}


@pytest.mark.parametrize("name", METHODS)
def test_every_method_beats_chance_on_unseen_pairs(split, name, tmp_path):
    words = ["leather", "suede", "patent_leather", *worlds.OBJECTS]
    (tmp_path / "g.txt").write_text(
        "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, np.eye(16), strict=False))
    )
    settings = {key: tmp_path / "g.txt" if value is None else value for key, value in METHODS[name].items()}
    (result,) = run_pair_method(getattr(pair_baselines, name), split, grid=[settings])
    assert result["closed"] > 0.6


def test_chance_is_chance(split):
    assert run_pair_method(pair_baselines.chance, split)[0]["closed"] == pytest.approx(1 / 3, abs=0.08)
