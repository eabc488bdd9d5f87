"""The part of `scenes.py` that scores each shipped operator on test photos, and on nouns that it did not train on."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from common import OUT, mean_ap, say, table
from shipped.operators import RELATIONS, fit_operators, fit_relations, untrained_operators
from shipped.photos import Photos, read_remarks
from sklearn.metrics import roc_auc_score
from train_shipped import learned_nouns, save

from visualgebra import Algebra, Concept, Expression, Index, Labels, Number, Phrase, Relation
from visualgebra.backbones.text import embed_text
from visualgebra.common.metrics import sigmoid
from visualgebra.language.nouns import NOUNS, concept_key, plural_of
from visualgebra.scorers.phrase.shipped import BASIC_COLOURS

_FOLDS = 4
_LEAST = 5  # photos of each answer, for a noun to be scored
_APART = 0.15  # how far apart two boxes' centres must be, as a share of the picture, for a side to be plain
SENTENCE, UNTRAINED, LEARNED = "the sentence", "the operator, untrained", "learned on other nouns"

Models = Mapping[str, Callable[[str], Algebra]]  # for each method, the model to ask about a noun


def fold_of(noun: str) -> int:
    return zlib.crc32(concept_key(noun).encode()) % _FOLDS


def half_of(noun: str) -> int:
    return fold_of(noun) % 2


def models(data: Path, kept: Path | None, index: Index) -> tuple[Models, Models]:
    """Return the models for one noun, and those for two. A relation is scored on two nouns of the same half."""
    photos = Photos.read(data, kept)
    nouns, maps = learned_nouns(photos, again=False)

    def model(operators: Mapping) -> Algebra:
        save(nouns | operators, OUT / "held-out.safetensors")
        say("trained a set of operators")
        return Algebra(composer=None, pretrained=OUT / "held-out.safetensors").fit(index)

    untrained, bare = model(untrained_operators(photos)), Algebra(composer=None, pretrained=False).fit(index)
    folds = [model(fit_operators(photos, maps, lambda noun, at=at: fold_of(noun) != at)) for at in range(_FOLDS)]
    halves = [model(fit_relations(photos, maps, lambda noun, at=at: half_of(noun) != at)) for at in range(2)]
    common = {"`--no-pretrained`": lambda noun: bare, UNTRAINED: lambda noun: untrained}
    return common | {LEARNED: lambda noun: folds[fold_of(noun)]}, common | {LEARNED: lambda noun: halves[half_of(noun)]}


def chances(algebra: Algebra, test: Index, queries: Sequence[Expression]) -> np.ndarray:
    return sigmoid(algebra.decision_function(test, queries).astype(np.float64))


def sentences(test: Index, texts: Sequence[str]) -> np.ndarray:
    return test.embeddings[:].astype(np.float32) @ embed_text(test.fingerprint, [f"a photo of {t}." for t in texts]).T


def percent(values: Sequence[float]) -> str:
    return f"{100 * np.mean(values):.1f}"


def numbers_and_sizes(test: Index, truth: Labels, methods: Models) -> None:
    tasks: dict[str, tuple[Callable[[str], Expression], Callable[[str], str]]] = {
        "two or more": (lambda noun: Number(noun) >= 2, lambda noun: f"two or more {plural_of(noun)}"),
        "three or more": (lambda noun: Number(noun) >= 3, lambda noun: f"three or more {plural_of(noun)}"),
        "close-up": (lambda noun: Phrase("close-up", noun), lambda noun: f"a close-up of a {noun}"),
        "distant": (lambda noun: Phrase("distant", noun), lambda noun: f"a {noun} in the distance"),
    }
    rows = []
    for task, (query_of, text_of) in tasks.items():
        found: dict[str, list[tuple[float, float, float]]] = {}
        for noun in (noun for noun in NOUNS if noun in truth.concepts):
            answers, shown = truth.truth(query_of(noun)), truth.truth(Concept(noun)) == 1
            if min((answers[shown] == 1).sum(), (answers[shown] == 0).sum()) < _LEAST:
                continue
            scores = {SENTENCE: (sentences(test, [text_of(noun)])[:, 0], np.ones(len(test)))}
            scores |= {
                name: chances(model(noun), test, [query_of(noun), Concept(noun)]).T for name, model in methods.items()
            }
            among = shown & ~np.isnan(answers)
            for name, (whole, alone) in scores.items():
                areas = (roc_auc_score(answers[among], each[among]) for each in (whole / alone, whole))
                found.setdefault(name, []).append((*areas, mean_ap(answers[:, None], whole[:, None])))
        rows += [[task, len(runs), name, *map(percent, zip(*runs, strict=True))] for name, runs in found.items()]
    header = ["query", "nouns", "method", "AUC of the operator", "AUC of the query", "mean AP on all photos"]
    table("Number and size", header, rows)


def colours(test: Index, remarks: pd.DataFrame, methods: Models) -> None:
    for title, chosen in (("the 80 nouns", remarks[remarks.object.isin(NOUNS)]), ("all objects", remarks)):
        found: dict[str, list[np.ndarray]] = {}
        named, owners = [], []
        for noun, said in chosen.groupby("object"):
            phrases = [Phrase(colour, noun) for colour in BASIC_COLOURS]
            photos = test.select(list(dict.fromkeys(said.image)))
            rows = [photos.find(name) for name in said.image]
            scores = {name: chances(model(noun), photos, phrases) for name, model in methods.items()}
            scores[SENTENCE] = np.zeros((len(photos), len(phrases)))
            for colour in set(said.colour) if said.colour.nunique() > 1 else ():
                scores[SENTENCE][:, BASIC_COLOURS.index(colour)] = sentences(photos, [f"a {colour} {noun}"])[:, 0]
            for name, values in scores.items():
                found.setdefault(name, []).append(values[rows])
            named += [
                [colour in set(said.colour[said.image == name]) for colour in BASIC_COLOURS] for name in said.image
            ]
            owners += [noun] * len(said)
        true, owner, lines = np.array(named), np.array(owners), []
        # Each photo of a colour is compared with each photo of the same object that has another.
        compared = (owner[:, None] == owner)[:, :, None] & true[:, None] & ~true[None]
        for name, parts in found.items():
            values = np.concatenate(parts)
            passed = ["", ""] if name == SENTENCE else [percent(values[flags] > 0.5) for flags in (true, ~true)]
            lines.append([name, percent((values[:, None] > values[None])[compared]), *passed])
        header = ["method", "AUC among photos of the object", "true phrases over 0.5", "other colours over 0.5"]
        table(f"Colour: {len(true)} remarks on {title}", header, lines)


def sides(test: Index, truth: Labels, methods: Models) -> None:
    """Each pair of nouns that a photo shows once each: is the true order likelier than the other?"""
    boxes, right = truth.boxes, {}
    centres = {noun: np.full((len(truth), 2), np.nan) for noun in NOUNS if noun in truth.concepts}
    for noun, places in centres.items():
        own = truth.box_truth(noun, truth.vocabulary) == 1
        single = own & (truth.truth(Number(noun) == 1) == 1)[boxes.rows]
        places[boxes.rows[single]] = (boxes.corners[single, :2] + boxes.corners[single, 2:]) / 2
    for first, second in combinations(centres, 2):
        for axis, side in enumerate(("left of", "above")) if half_of(first) == half_of(second) else ():
            steps = (centres[second] - centres[first])[:, axis]
            if not len(rows := np.flatnonzero(np.abs(steps) >= _APART)):
                continue
            photos, orders = test.select([truth.ids[row] for row in rows]), ((first, second), (second, first))
            queries = [Relation(side)(*order) for order in orders]
            scores = {name: chances(model(first), photos, queries) for name, model in methods.items()}
            scores[SENTENCE] = sentences(photos, [f"a {a} {side} a {b}" for a, b in orders])
            for name, values in scores.items():
                right.setdefault(name, {}).setdefault(side, []).extend((values[:, 0] - values[:, 1]) * steps[rows] > 0)
    counts = [len(each) for each in right[SENTENCE].values()]
    header = ["method", *(f"{side}: {count} pairs" for side, count in zip(right[SENTENCE], counts, strict=True))]
    table(
        "Sides: the true order is likelier", header, [[name, *map(percent, by.values())] for name, by in right.items()]
    )


def statements(test: Index, remarks: pd.DataFrame, methods: Models) -> None:
    """People's true and false statements. They are too few to keep both nouns out of training, so the first is."""
    said = remarks[remarks.relation.isin(RELATIONS)]
    found: dict[str, list[float]] = {}
    for each in said.itertuples():
        photo, query = test.select([each.image]), Relation(RELATIONS[each.relation])(each.subject, each.object)
        text = f"a {each.subject} {each.relation} a {each.object}"
        found.setdefault(SENTENCE, []).append(sentences(photo, [text]).item())
        for name, model in methods.items():
            found.setdefault(name, []).append(chances(model(each.subject), photo, [query]).item())
    rows = [[name, percent([roc_auc_score(said.holds, values)])] for name, values in found.items()]
    table(f"Relations: {len(said)} statements", ["method", "AUC"], rows)


def operators(data: Path, kept: Path | None, test: Index, truth: Labels) -> None:
    of_one, of_two = models(data, kept, test)
    said_of_colours, said_of_relations = read_remarks(data, test.ids)
    numbers_and_sizes(test, truth, of_one)
    colours(test, said_of_colours, of_one)
    sides(test, truth, of_two)
    statements(test, said_of_relations, of_one)
