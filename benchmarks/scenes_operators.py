"""The part of `scenes.py` that scores counts, sizes, sides, colours and other relations on the test photos."""

from __future__ import annotations

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from common import mean_ap, table
from sklearn.metrics import roc_auc_score

from visualgebra import Algebra, Index, Labels, Number, Phrase, Relation
from visualgebra.language.nouns import NOUNS, concept_key
from visualgebra.language.relations import WORDINGS

_LEAST = 5  # matches, for a query to be scored
_PAIRED = 12  # the commonest nouns, whose pairs are asked for sides


def _colours(algebra: Algebra, test: Index, remarks: pd.DataFrame) -> float:
    """Return how often a photo of a thing of a named colour outscores one of the same thing in another."""
    right = []
    for noun, said in remarks[remarks.object.map(concept_key).isin(NOUNS)].groupby("object"):
        for colour in said.colour.unique():
            logits = algebra.decision_function(test, Phrase(colour, noun))
            own = set(said.image[said.colour == colour])
            true, false = (logits[test.rows(sorted(each))] for each in (own, set(said.image) - own))
            right += list((true[:, None] > false).flat)
    return float(np.mean(right))


def _statements(algebra: Algebra, test: Index, remarks: pd.DataFrame) -> float:
    said = remarks[remarks.relation.isin(WORDINGS)]
    logits = [
        algebra.decision_function(
            test.select([each.image]), Relation(WORDINGS[each.relation])(each.subject, each.object)
        )
        for each in said.itertuples()
    ]
    return float(roc_auc_score(said.holds, np.ravel(logits)))


def operators(data: Path, test: Index, truth: Labels) -> None:
    nouns = sorted((noun for noun in NOUNS if noun in truth.concepts), key=lambda noun: -truth.truth(f'"{noun}"').sum())
    asked = {
        "two or more": [Number(noun) >= 2 for noun in nouns],
        "exactly two": [Number(noun) == 2 for noun in nouns],
        "close-up": [Phrase("close-up", noun) for noun in nouns],
        "distant": [Phrase("distant", noun) for noun in nouns],
        "left of": [Relation("left of")(*pair) for pair in permutations(nouns[:_PAIRED], 2)],
    }
    algebras, rows = [Algebra(composer=None, pretrained=each).fit(test) for each in (True, False)], []
    for name, queries in asked.items():
        kept = [each for each in queries if np.nansum(truth.truth(each)) >= _LEAST]
        answers = np.stack([truth.truth(each) for each in kept], 1)
        found = [mean_ap(answers, algebra.decision_function(test, kept)) for algebra in algebras]
        rows.append([f"{name}: mean AP of {len(kept)}", *(f"{100 * each:.1f}" for each in found)])
    for name, score in (("colours", _colours), ("relations", _statements)):
        remarks = pd.read_csv(data / "remarks" / f"{name}.csv")
        found = [score(algebra, test, remarks[remarks.image.isin(test.ids)]) for algebra in algebras]
        rows.append([f"remarks on {name}: AUC", *(f"{100 * each:.1f}" for each in found)])
    table("Operators", ["", "ours", "`--no-pretrained`"], rows)
