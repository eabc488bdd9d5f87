"""Compiling, searching and tagging, and what is done with the results, beside FAISS, NumPy and Pillow."""

from __future__ import annotations

import base64
import io
import shutil
from collections.abc import Callable
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
from PIL import Image
from sklearn.linear_model import LogisticRegression

from jobs import inputs
from jobs.inputs import CONCEPTS, WIDTH, WORDS, queries
from jobs.race import Cost, Race, Races, job, measure
from visualgebra import Algebra, Index, Labels
from visualgebra.index.regions import unpack
from visualgebra.storage.cache import cache_folder

QUERY = "{} AND ({} OR {}) AND NOT {}"
_HELD = 500  # images whose regions FAISS holds at a time


def probability(*logits: np.ndarray) -> np.ndarray:
    """Return what anyone would write for `QUERY`, on four columns of logits."""
    a, b, c, d = (1 / (1 + np.exp(-column)) for column in logits)
    return a * (b + c - b * c) * (1 - d)


def plain_columns(index: Index) -> np.ndarray:
    """Return the logits of a linear classifier for each concept, as concepts × images."""
    weights = np.ones((len(CONCEPTS), WIDTH), np.float32) / WIDTH
    blocks = np.array_split(index.embeddings, len(index) // 2000)
    return np.hstack([weights @ block.astype(np.float32).T for block in blocks])


def searches(algebra: Algebra, index: Index, pattern: str, names: list[str], **how: str) -> Callable[[], object]:
    """Return a search for the top 100, from the text of a query that has other names each time."""
    texts = queries(pattern, names)
    return lambda: algebra.compile(next(texts), **how).search(index, k=100)


@job(100_000, "vectors")
def vectors(size: int, scratch: Path) -> Races:
    index, algebra = Index.from_embeddings(inputs.vectors(size), inputs.ids(size)), inputs.fitted()
    ours, theirs = searches(algebra, index, QUERY, CONCEPTS), (lambda: plain_columns(index))
    yield Race("`search`, the first of an index", ours, "NumPy, scoring the 12 concepts", theirs)
    flat = faiss.IndexFlatIP(WIDTH)
    flat.add(index.embeddings.astype(np.float32))
    scan = measure(lambda: flat.search(np.ones((1, WIDTH), np.float32), 100), repeats=3)
    flat.reset()
    columns = plain_columns(index)

    def top() -> np.ndarray:
        scores = probability(*columns[:4])
        best = np.argpartition(-scores, 100)[:100]
        return best[np.argsort(-scores[best])]

    ours()  # so that the index has its checksum
    yield Race("`search`, a later one", ours, "a flat FAISS search", scan, repeats=9)
    yield Race("`search`, the same", ours, "NumPy, given the concepts' logits", top, repeats=9)
    algebra.compile("c0 AND c1", method="neural")  # trains the composer
    ours = searches(algebra, index, QUERY, CONCEPTS, method="neural")
    yield Race("`search`, by `neural`", ours, "a flat FAISS search", scan, repeats=3)
    ours = searches(algebra, index, "like={}", index.ids[:9])
    yield Race("`search`, by an example", ours, "a flat FAISS search", scan, repeats=3)
    classifier = algebra.compile(QUERY.format(*CONCEPTS))
    given, theirs = "NumPy, given the concepts' logits", (lambda: np.argsort(probability(*columns[:4])))
    ours = classifier.predict_proba
    yield Race("`predict_proba`", lambda: ours(index), given, lambda: probability(*columns[:4]), repeats=3)
    yield Race("`audit`", lambda: classifier.audit(index), f"{given}, to sort", theirs)
    sample = classifier.audit(index).assign(match=np.arange(100) % 2)
    yield Race("`estimate`", lambda: classifier.estimate(index, sample).to_frame(), f"{given}, to sort", theirs)
    yield Race("`suggest`", lambda: algebra.suggest(index, classifier.query), "a flat FAISS search", scan)


@job(10_000, "vectors")
def tagging(size: int, _: Path) -> Races:
    """The second book has a price in each rule, and a twentieth of the prices is missing."""
    index, algebra = Index.from_embeddings(inputs.vectors(size), inputs.ids(size)), inputs.fitted()
    texts, rng = queries(QUERY, CONCEPTS), np.random.default_rng(0)
    book = {f"rule{number}": next(texts) for number in range(100)}
    prices = np.where(rng.random(size) < 0.05, np.nan, 100 * rng.random(size))
    known = Labels.from_frame(pd.DataFrame({"image": index.ids, "price": prices}))
    priced = {name: f"{query} AND price < {at + 1}" for at, (name, query) in enumerate(book.items())}

    def plain(*, has_price: bool = False) -> pd.DataFrame:
        columns = plain_columns(index)
        scores = (probability(*columns[rng.permutation(len(CONCEPTS))[:4]]) for _ in book)
        found = [np.where(np.isnan(prices), np.nan, p * (prices < 50)) if has_price else p for p in scores]
        return pd.DataFrame({"id": index.ids, **dict(zip(book, found, strict=True))})

    yield Race("`tag`, with 100 rules", lambda: algebra.tag(index, book), "NumPy, with each rule written out", plain)
    ours, theirs = (lambda: algebra.tag(index, priced, known=known)), (lambda: plain(has_price=True))
    yield Race("`tag`, with a price in each rule", ours, "NumPy, with each rule written out", theirs)
    array, mine = index.embeddings.astype(np.float32), LogisticRegression().fit(np.eye(2, WIDTH), [0, 1])
    ours = algebra.compile(QUERY.format(*CONCEPTS)).predict_proba

    def theirs() -> np.ndarray:
        return probability(*(mine.decision_function(array) for _ in range(4)))

    yield Race("`predict_proba`, of raw embeddings", lambda: ours(array), "scikit-learn", theirs, repeats=3)
    mean, ours = array.mean(0), (lambda: algebra.transform(array))
    yield Race("`transform`", ours, "NumPy, standardising", lambda: (array - mean) / (1 + mean), repeats=3)


@job(4, "concepts")
def compiling(size: int, _: Path) -> Races:
    embeddings, algebra = inputs.vectors(2000).astype(np.float32), inputs.fitted()
    algebra.compile("c0 AND c1", method="neural")
    training = measure(lambda: LogisticRegression().fit(embeddings, embeddings[:, 0] > 0), repeats=3)
    texts = queries(" OR ".join([f"({QUERY})"] * (size // 4)), CONCEPTS)
    for method in ("exact", "neural", "independent"):
        ours, theirs = (lambda method=method: algebra.compile(next(texts), method=method)), "training one classifier"
        yield Race(f"`compile`, by `{method}`", ours, theirs, training, repeats=5)


@job(3000, "photos")
def objects(size: int, _: Path) -> Races:
    """FAISS would need 190 kB for each photo, so it is timed on some and scaled up. No word is embedded here."""
    index = inputs.scenes(size)
    flat = faiss.IndexFlatIP(index.fingerprint.width)
    flat.add(unpack(index.regions[:_HELD]).reshape(-1, flat.d))
    part = measure(lambda: flat.search(np.ones((1, flat.d), np.float32), 100), repeats=5).seconds
    algebra = Algebra().fit(index)
    nouns = WORDS[:12]
    algebra.decision_function(index.select(index.ids[:2]), [f"two red {noun}" for noun in nouns])
    kinds = {"a noun": "{}", "four nouns": QUERY, "a colour": "red {}", "a count": "count({}) >= 2"}
    kinds |= {"a relation": "{} left of {}", "a condition": "{}[area > 0.1]"}
    for kind, pattern in kinds.items():
        shutil.rmtree(cache_folder() / "columns", ignore_errors=True)  # the scores of the rows before
        ours, theirs = searches(algebra, index, pattern, nouns), Cost(part * pattern.count("{") * size / _HELD)
        yield Race(f"`search` of objects, for {kind}", ours, "FAISS on the regions, for each noun", theirs, repeats=3)
    classifier, scan = algebra.compile(f"{nouns[0]} AND {nouns[1]}"), Cost(2 * part * size / _HELD)
    yield Race("`objects`", lambda: classifier.objects(index), "FAISS on the regions, for each noun", scan)
    ours = algebra.compile(f"two {nouns[0]} AND red {nouns[1]}").explain
    yield Race("`explain`", lambda: ours(index, index.ids[-1]), "50 ms", Cost(0.05), grows=1)


@job(20, "results")
def results(size: int, scratch: Path) -> Races:
    index = inputs.photos(1000)
    found = Algebra().fit(index).compile("person AND NOT red car").search(index, k=size)

    def gallery() -> None:
        with (scratch / "plain.html").open("wb") as page:
            for name in found.ids:
                (picture := Image.open(index.file(name))).thumbnail((240, 240))
                picture.save(content := io.BytesIO(), "JPEG")
                page.write(b'<img src="data:image/jpeg;base64,%s">' % base64.b64encode(content.getvalue()))

    def copy() -> None:
        (scratch / "plain").mkdir()
        for name in found.ids:
            shutil.copy2(index.file(name), scratch / "plain")

    yield Race("`Results.to_html`", lambda: found.to_html(scratch / "out.html"), "Pillow's thumbnails", gallery)
    yield Race("`Results.copy_to`", lambda: found.copy_to(scratch / "copied"), "`shutil.copy2`", copy)
    yield Race("`Results.to_frame(details=True)`", lambda: found.to_frame(details=True), "50 ms", Cost(0.05))
