"""Everyday photos on `siglip2`: objects in scenes, phrases on one object, and words with no labels."""

from collections.abc import Sequence
from functools import cache, reduce
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import ROLES, arguments, mean_ap, photo_index, say, shoe_queries, table
from open_vocabulary import as_sentence, in_words, text_baselines
from scenes_operators import operators
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import StandardScaler

from visualgebra import Algebra, Concept, Expression, Index, Labels, Phrase, parse
from visualgebra.common.metrics import sigmoid
from visualgebra.language.nouns import NOUNS
from visualgebra.language.semantics import interpret
from visualgebra.papers.baselines import truth_table

BACKBONE = "siglip2"
COLOURS = ("blue", "red", "yellow", "black", "white", "brown", "grey")
HEADER = ["data", "method", "mean AP", "top 20: probability", "top 20: precision"]
_TOP = 20
_LEAST_MATCHES = (20, 10)
BROAD = {
    "animal": "bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe",
    "vehicle": "bicycle, car, motorcycle, airplane, bus, train, truck, boat",
    "food": "banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake",
}
TRANSLATIONS = {
    "English": ("dog", "train", "umbrella", "chair", "bottle"),
    "German": ("Hund", "Zug", "Regenschirm", "Stuhl", "Flasche"),
    "French": ("chien", "train", "parapluie", "chaise", "bouteille"),
    "Spanish": ("perro", "tren", "paraguas", "silla", "botella"),
    "Russian": ("собака", "поезд", "зонт", "стул", "бутылка"),
    "Japanese": ("犬", "電車", "傘", "椅子", "瓶"),
    "Chinese": ("狗", "火车", "雨伞", "椅子", "瓶子"),
}


class Split(NamedTuple):
    index: Index
    labels: Labels
    test: Index
    truth: Labels


def split(folder: Path, kept: Path | None, *, validate: bool) -> Split:
    """With `validate`, a third of labels.json stands in for truth.json, which is then never read."""
    index, labels = photo_index(folder, BACKBONE, kept), Labels.read(folder / "labels.json")
    if validate:
        labels, truth = (labels.take(np.flatnonzero((np.arange(len(labels)) % 3 == 0) == held)) for held in (0, 1))
    else:
        truth = Labels.read(folder / "truth.json")
    return Split(index, labels, index.select(truth.ids), truth)


def row(truth: np.ndarray, scores: np.ndarray, *, probabilities: bool = True) -> list[str]:
    ranked = np.argsort(-np.where(np.isnan(truth), -np.inf, scores), 0, kind="stable")[:_TOP]
    promised, real = (100 * np.take_along_axis(each, ranked, 0).mean() for each in (scores, truth))
    return [f"{100 * mean_ap(truth, scores):.1f}", f"{promised:.0f}" * probabilities, f"{real:.0f}"]


def ours(algebra: Algebra, test: Index, queries: Sequence[Expression | str], method: str = "exact") -> np.ndarray:
    return sigmoid(algebra.decision_function(test, queries, method=method))


def logistic_regressions(data: Split, labels: Labels, queries: Sequence[Expression]) -> np.ndarray:
    """scikit-learn on whole images, with the product rule. C is chosen on a quarter of the labelled photos."""
    scaler = StandardScaler().fit(data.index.embeddings.astype(np.float32))
    x, test = (
        scaler.transform(each.embeddings.astype(np.float32)) for each in (data.index.select(labels.ids), data.test)
    )
    truths = {word: labels.truth(Concept(word)) for query in queries for atom in query.atoms() for word in atom.words}

    def predict(word: str, c: float, rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        if len(set(y := truths[word][rows])) < 2:
            return np.full(len(inputs), (y.sum() + 0.5) / (len(y) + 1))
        return LogisticRegression(C=c, max_iter=300).fit(x[rows], y).predict_proba(inputs)[:, 1]

    held = np.arange(len(x)) % 4 == 0
    best = min(
        (0.003, 0.01, 0.03, 0.1),
        key=lambda c: sum(log_loss(y[held], predict(w, c, ~held, x[held]), labels=[0, 1]) for w, y in truths.items()),
    )
    say("logistic regressions chose C =", best)
    chances = {word: predict(word, best, held | ~held, test) for word in truths}

    def literal(atom: Concept | Phrase, positive: bool) -> np.ndarray:
        chance = np.prod([chances[word] for word in atom.words], 0)
        return chance if positive else 1 - chance

    def either(parts: Sequence[np.ndarray]) -> np.ndarray:
        return reduce(lambda a, b: a + b - a * b, parts)

    return np.stack([interpret(query, literal, lambda parts: np.prod(parts, 0), either) for query in queries], 1)


def scenes(data: Split, folder: Path, *, pretrained: bool) -> None:
    queries = [parse(line) for line in (folder / "queries.txt").read_text().splitlines() if line.strip()]
    queries = [query for query in queries if data.truth.truth(query).any()]
    truth, rows = truth_table(data.truth, queries), []
    whole = Index.from_embeddings(data.test.embeddings, data.test.ids, backbone=BACKBONE)
    starts = {"ours": True, "ours, `--no-pretrained`": False} if pretrained else {"ours, `--no-pretrained`": False}
    for name, start in starts.items():
        words = Algebra(pretrained=start).fit(data.index)
        rows.append(["no labels", name, *row(truth, ours(words, data.test, queries))])
        rows.append(["no labels", f"{name}, on whole images", *row(truth, ours(words, whole, queries))])
    tuning = data.index.select(data.labels.ids), truth_table(data.labels, queries), queries
    for name, scores in text_baselines(*tuning, data.test, queries).items():
        rows.append(["no labels", name, *row(truth, scores, probabilities=False)])
    for count, seeds in ((100, range(3)), (len(data.labels), range(1))):
        found: dict[str, list[list[str]]] = {}
        for seed in seeds:
            labels = data.labels.take(np.sort(np.random.default_rng(seed).permutation(len(data.labels))[:count]))
            algebras = {
                name: Algebra(seed=seed, pretrained=start).fit(data.index, labels) for name, start in starts.items()
            }
            scores = {name: ours(algebra, data.test, queries) for name, algebra in algebras.items()}
            if len(seeds) == 1:
                scores["ours, `neural`"] = ours(next(iter(algebras.values())), data.test, queries, "neural")
            scores["logistic regressions on whole images"] = logistic_regressions(data, labels, queries)
            for name, values in scores.items():
                found.setdefault(name, []).append(row(truth, values))
            say(count, seed, found)
        for name, runs in found.items():
            means = np.array(runs, float).mean(0)
            rows.append([f"{count:,} labelled", name, f"{means[0]:.1f}", f"{means[1]:.0f}", f"{means[2]:.0f}"])
    table(f"Scenes: {len(queries)} queries", HEADER, rows)


def nouns(data: Split) -> None:
    """The shipped nouns were trained on these 80 categories, though not on these photos."""
    shown = [noun for noun in NOUNS if noun in data.truth.concepts]
    truth, rows, people = truth_table(data.truth, list(map(Concept, shown))) == 1, [], shown.index("person")
    for name, pretrained in (("ours", True), ("ours, `--no-pretrained`", False)):
        passed = ours(Algebra(composer=None, pretrained=pretrained).fit(data.index), data.test, shown) > 0.5
        shares = (passed[truth], truth[passed], passed[truth[:, people], people], truth[passed[:, people], people])
        rows.append([name, *(f"{100 * each.mean():.1f}" for each in shares)])
    table("Nouns at 0.5", ["method", "recall", "precision", "`person`: recall", "`person`: precision"], rows)


def other_words(data: Split) -> None:
    algebra, rows = Algebra(composer=None).fit(data.index), []
    for word, kinds in BROAD.items():
        truth = data.truth.truth(" OR ".join(f'"{kind}"' for kind in kinds.split(", ")))[:, None]
        found = ours(algebra, data.test, [word])
        rows.append([word, row(truth, found)[0], f"{100 * (found[truth == 1] > 0.5).mean():.0f}"])
    table("Broad words", ["word", "AP", "of its kinds, over 0.5"], rows)
    truth = truth_table(data.truth, TRANSLATIONS["English"])
    rows = [[name, *row(truth, ours(algebra, data.test, words))] for name, words in TRANSLATIONS.items()]
    table("Five nouns in other languages", ["language", *HEADER[2:]], rows)


def mosaics(data: Split) -> None:
    roles = ([t.words for t in data.labels.vocabulary.terms if t.role == role] for role in ("attribute", "object"))
    pairs = [pair for pair in product(*roles) if pair[0] in data.truth.concepts]
    phrases = [Phrase(*pair) for pair in pairs if data.truth.truth(Phrase(*pair)).sum() >= min(_LEAST_MATCHES)]
    apart = [Concept(phrase.words[0]) & Concept(phrase.words[1]) for phrase in phrases]
    truth, both = truth_table(data.truth, phrases), truth_table(data.truth, apart) == 1
    words, taught = Algebra(composer=None).fit(data.index), Algebra(composer=None).fit(data.index, data.labels)
    bare = Algebra(composer=None, pretrained=False).fit(data.index)
    of_words = [f'("{phrase.words[0]}") "{phrase.words[1]}"' for phrase in phrases]
    methods = (
        ("no labels", "ours", ours(words, data.test, of_words)),
        ("no labels", "ours, `--no-pretrained`", ours(bare, data.test, of_words)),
        ("no labels", "ours, AND", ours(words, data.test, apart)),
        ("boxes", "ours", ours(taught, data.test, phrases)),
        ("boxes", "ours, AND", ours(taught, data.test, apart)),
        ("image labels", "logistic regressions on whole images", logistic_regressions(data, data.labels, phrases)),
    )
    for least in _LEAST_MATCHES:
        kept, rows = np.flatnonzero(truth.sum(0) >= least), []
        for given, name, scores in methods:
            among = ((truth[both[:, at], at], scores[both[:, at], at]) for at in kept)
            areas = [roc_auc_score(y, s) for y, s in among if 0 < y.mean() < 1]
            rows.append([given, name, *row(truth[:, kept], scores[:, kept]), f"{100 * np.mean(areas):.1f}"])
        table(f"Mosaics: {len(kept)} phrases with {least} matches", [*HEADER, "AUC where both words show"], rows)


def birds(folder: Path, kept: Path | None) -> None:
    index = photo_index(folder, BACKBONE, kept)
    labels, algebra = Labels.read(folder / "labels.csv").select(index.ids), Algebra(composer=None).fit(index)
    truth = truth_table(labels, [Concept(f"has_primary_color::{colour}") for colour in COLOURS])
    phrases = [parse(f"{colour} bird") for colour in COLOURS]
    sentences = index.embeddings @ as_sentence(index.fingerprint, phrases, "a photo of a {}.").T
    rows = [["no labels", "ours", *row(truth, ours(algebra, index, phrases))]]
    bare = Algebra(composer=None, pretrained=False).fit(index)
    rows.append(["no labels", "ours, `--no-pretrained`", *row(truth, ours(bare, index, phrases))])
    rows.append(["no labels", "the query as one sentence", *row(truth, sentences, probabilities=False)])
    table(f"Birds: COLOUR bird on {len(index)} photos", HEADER, rows)
    words = ["bird", "animal", "giraffe", "elephant"]
    found = zip(words, ours(algebra, index, words).T, strict=True)
    rows = [[word, f"{100 * (each > 0.5).mean():.1f}", f"{each.max():.2f}"] for word, each in found]
    table("Birds: single words", ["word", "over 0.5", "highest"], rows)


def shoes(folder: Path, kept: Path | None, *, validate: bool) -> None:
    """The queries and test photos of `open_vocabulary.py`."""
    index = photo_index(folder, BACKBONE, kept)
    labels, truth = (Labels.read(folder / name, **ROLES) for name in ("labels.csv", "truth.csv"))
    tuning = labels.align(index.ids)[0]
    truth = tuning if validate else truth.select(sorted(set(truth.ids) - set(labels.ids)))
    queries, asked = shoe_queries(labels, truth), shoe_queries(labels, tuning, count=60, seed=1)
    test, answers, words = index.select(truth.ids), truth_table(truth, queries), list(map(in_words, queries))
    rows = [["no labels", "ours", *row(answers, ours(Algebra(composer=None).fit(index), test, words))]]
    bare = Algebra(composer=None, pretrained=False).fit(index)
    rows.append(["no labels", "ours, `--no-pretrained`", *row(answers, ours(bare, test, words))])
    tuned = index.select(tuning.ids), truth_table(tuning, asked), list(map(in_words, asked))
    for name, scores in () if validate else text_baselines(*tuned, test, words).items():
        rows.append(["no labels", name, *row(answers, scores, probabilities=False)])
    table(f"Shoes: {len(queries)} queries", HEADER, rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--indexes", type=Path, help="a folder that keeps the indexes")
    parser.add_argument("--validate", action="store_true", help="score on held-out labels, to choose settings")
    parser.add_argument(
        "--only", action="append", choices=["scenes", "nouns", "operators", "words", "mosaics", "birds", "shoes"]
    )
    options = parser.parse_args()
    data, kept, validate = options.data, options.indexes, options.validate
    everyday = cache(lambda: split(data / "scenes", kept, validate=validate))
    # The shipped algebra has learned from all of labels.json, so a part of that cannot validate it.
    parts = {
        "scenes": lambda: scenes(everyday(), data / "scenes", pretrained=not validate),
        "nouns": lambda: None if validate else nouns(everyday()),
        "operators": lambda: None if validate else operators(data, everyday().test, everyday().truth),
        "words": lambda: other_words(everyday()),
        "mosaics": lambda: mosaics(split(data / "mosaics", kept, validate=validate)),
        "birds": lambda: None if validate else birds(data / "cub", kept),
        "shoes": lambda: shoes(data / "shoes", kept, validate=validate),
    }
    for name in options.only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
