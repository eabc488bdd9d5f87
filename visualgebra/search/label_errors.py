"""Finding the labels that are likeliest to be wrong, by predictions that did not see them."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from visualgebra.common.metrics import sigmoid
from visualgebra.common.progress import progress_bar
from visualgebra.compiler.exact import compile_exact
from visualgebra.errors import DataError, QueryError, VisualgebraError, muted, warn
from visualgebra.index.files import image_file
from visualgebra.index.index import Index
from visualgebra.labels.assumed import broken_assumptions
from visualgebra.labels.labels import Labels
from visualgebra.labels.single_valued import is_nearly_single_valued
from visualgebra.language.expression import Concept
from visualgebra.language.names import name_key
from visualgebra.language.printing import shorten
from visualgebra.logic.rules import Rules
from visualgebra.scorers.model import Model
from visualgebra.scorers.training_data import FOLDS, held_out_folds, usable_vocabulary
from visualgebra.search.gallery import Card, Section, write_gallery
from visualgebra.search.places import Box, boxes_of
from visualgebra.search.ranking import score_all
from visualgebra.search.scanning import Scan

if TYPE_CHECKING:
    from visualgebra.algebra import Algebra

COLUMNS = ("id", "concept", "label", "probability")
_FEWEST_IMAGES = 2 * FOLDS


class Suspect(NamedTuple):
    """A doubtful `label`, which is 1 or 0, beside the `probability` that the image shows the concept."""

    id: str
    concept: str
    label: int
    probability: float
    alternative: str | None = None  # a likelier value of the same single-valued column
    alternative_probability: float = np.nan
    clashes: bool = False  # the image is labelled with the alternative too
    breaks: str | None = None  # an assumption that the image's labels go against
    boxes: Mapping[str, Box] = {}  # as `with_boxes` finds them

    @property
    def row(self) -> tuple[str, str, int, float]:
        """Its values for the `COLUMNS`."""
        return self.id, self.concept, self.label, self.probability


class Predicted(NamedTuple):
    """Some `labels` under an index's ids, and images × concepts of `logits` that did not see them. NaN is none."""

    labels: Labels
    logits: np.ndarray
    judges: Sequence[tuple[Model, np.ndarray]] = ()  # each model, with a flag for each image that it judged


def find_suspects(
    algebra: Algebra, index: Index, labels: Labels, k: int | None, rules: Rules | None = None, *, boxes: bool = False
) -> list[Suspect]:
    """Return the `k` most doubtful labels or, with no `k`, all that are likelier wrong than right, and any `boxes`."""
    if k is not None and k < 0:
        raise VisualgebraError(f"k must be a whole number from 0 up, not {k}")
    predicted = predict_unseen(algebra, index, labels)
    suspects = rank_suspects(predicted, k, getattr(algebra, "model_", None), rules)
    return with_boxes(suspects, predicted, index) if boxes else suspects


def with_boxes(suspects: Sequence[Suspect], predicted: Predicted, index: Index) -> list[Suspect]:
    """Give each suspect the boxes that were labelled as its concept or, if that is denied, where its judge saw it."""
    labels, positions = predicted.labels, {name: at for at, name in enumerate(predicted.labels.ids)}
    rows = labels.align(index.ids)[1]

    def boxes(suspect: Suspect) -> dict[str, Box]:
        at, name = positions[suspect.id], suspect.concept
        if not suspect.label:
            model = next(model for model, judged in predicted.judges if judged[at])
            if (own := _names_in(model, labels).get(labels.concepts.index(name))) is None:
                return {}
            return boxes_of(Scan(model, index), {name: Concept(own)}, rows[[at]])[0]
        if not (given := labels.boxes):
            return {}
        corners = given.corners[(given.rows == at) & given.measured & (labels.box_truth(name) == 1)]
        return {f"{name} #{n}" if n > 1 else name: tuple(box) for n, box in enumerate(corners.tolist(), 1)}

    return [suspect._replace(boxes=boxes(suspect)) for suspect in suspects]


def predict_unseen(algebra: Algebra, index: Index, labels: Labels) -> Predicted:
    """Predict every label: by the algebra's model if it knows the concepts and saw no such image, else out of fold."""
    if not isinstance(index, Index) or not isinstance(labels, Labels):
        raise VisualgebraError("find_label_errors takes an Index and Labels: see Index.build and Labels.read")
    if not labels.entries or not len(labels.answered()):
        raise DataError("the labels say nothing of any concept, so there is nothing to check")
    labels, rows, _ = labels.take(labels.answered()).align(index.ids)
    model = getattr(algebra, "model_", None)
    if model is not None and _can_judge(model, index, labels, rows):
        return Predicted(labels, _logits(model, index, labels, rows), [(model, np.ones(len(rows), bool))])
    if len(labels) < _FEWEST_IMAGES:
        raise DataError(
            f"labels are checked against each other, which takes {_FEWEST_IMAGES} labelled images, not {len(labels)}"
        )
    truth, plain = _truth(labels), copy.copy(algebra)
    plain.method, plain.composer, plain.progress, plain._is_rough = "exact", None, False, True
    logits, folds = np.empty(truth.shape, np.float32), held_out_folds(index, rows, truth, algebra.seed)
    judges, quiet = [], muted.set(True)  # what a fold lacks is said once, of them all
    try:
        with progress_bar("checking", len(folds), algebra.progress) as bar:
            for held in folds:
                plain.fit(index, labels.take(np.flatnonzero(~held)).like(labels.vocabulary))
                logits[held] = _logits(plain.model_, index, labels, rows[held])
                judges.append((plain.model_, held))
                bar.update()
    finally:
        muted.reset(quiet)
    return Predicted(labels, logits, judges)


def _truth(labels: Labels) -> np.ndarray:
    return np.stack([entry.truth() for entry in labels.entries], 1)


def _names_in(model: Model, labels: Labels) -> dict[int, str]:
    """Return the model's name for each concept of the labels that it has learned, by the concept's position."""
    positions, names = {entry.key: at for at, entry in enumerate(labels.entries)}, {}
    for term in model.learned.values():
        with suppress(QueryError, KeyError):  # the labels say nothing of it, or no image has that value
            names[positions[labels.truths.entry(term.name, model.vocabulary).key]] = term.name
    return names


def _can_judge(model: Model, index: Index, labels: Labels, rows: np.ndarray) -> bool:
    names, terms = _names_in(model, labels), usable_vocabulary(labels, reads_text=False).terms
    if not names or not all(at in names for at, term in enumerate(terms) if not term.problem):
        return False
    return model.trained_on.can_tell(index) and not model.trained_on.among(Scan(model, index).index, rows).any()


def _logits(model: Model, index: Index, labels: Labels, rows: np.ndarray) -> np.ndarray:
    names, logits = _names_in(model, labels), np.full((len(rows), len(labels.entries)), np.nan, np.float32)
    queries = [compile_exact(Concept(name), model) for name in names.values()]
    logits[:, list(names)] = score_all(Scan(model, index), queries, rows)
    return logits


def rank_suspects(
    predicted: Predicted, k: int | None, model: Model | None = None, rules: Rules | None = None
) -> list[Suspect]:
    """Return the `k` labels that some predictions doubt most or, with no `k`, all that they contradict.

    First come the labels that give an image a second value of a single-valued column, as the `model` or the labels
    define it. Where an image has a value of such a column, that value alone stands for the column.
    """
    (labels, logits, _), truth = predicted, _truth(predicted.labels)
    names = labels.concepts
    if unchecked := [names[at] for at in np.flatnonzero((np.isnan(logits) & (truth == 1)).any(0))]:
        warn(f"some labels go unchecked, as too few others are left to learn from: {shorten(', '.join(unchecked))}")
    doubt = np.nan_to_num(logits * (1 - 2 * truth), nan=-np.inf)  # the logit that the label is wrong
    alternatives, clashes = np.full(truth.shape, -1, np.int32), np.zeros(truth.shape, bool)
    for values in _single_valued_columns(labels, model):
        given, scores = truth[:, values] == 1, np.nan_to_num(logits[:, values], nan=-1e30)
        likeliest = values[scores.argmax(1)][:, None]
        likeliest_given = values[np.where(given, scores, -np.inf).argmax(1)][:, None]
        clashes[:, values] = given & (values != likeliest_given)
        alternatives[:, values] = np.where(
            clashes[:, values], likeliest_given, np.where(given & (values != likeliest), likeliest, -1)
        )
        doubt[:, values] = np.where(given.any(1, keepdims=True) & ~given, -np.inf, doubt[:, values])
    breaks = {} if rules is None else _blamed(labels, rules, truth, doubt)
    is_sure = clashes.copy()
    is_sure.flat[list(breaks)] = True
    places = np.flatnonzero(is_sure | (doubt > (0 if k is None else -np.inf)))
    places = places[np.lexsort((-doubt.ravel()[places], ~is_sure.ravel()[places]))][:k]
    suspects = []
    for row, at in zip(*np.unravel_index(places, truth.shape), strict=True):
        suspect = Suspect(labels.ids[row], names[at], int(truth[row, at]), _probability(logits[row, at]))
        if (alternative := alternatives[row, at]) >= 0:
            suspect = Suspect(
                *suspect[:4], names[alternative], _probability(logits[row, alternative]), bool(clashes[row, at])
            )
        suspects.append(suspect._replace(breaks=breaks.get(row * truth.shape[1] + at)))
    return suspects


def _blamed(labels: Labels, rules: Rules, truth: np.ndarray, doubt: np.ndarray) -> dict[int, str]:
    """Return each broken assumption, by the flat position of the most doubtful of the image's labels that it names."""
    blamed, positions = {}, {name_key(name): at for at, name in enumerate(labels.concepts)}
    for text, concepts, rows in broken_assumptions(labels, rules):
        named = [positions[concept.key] for concept in concepts if concept.key in positions]
        for row in rows.tolist():
            if given := [at for at in named if not np.isnan(truth[row, at])]:
                blamed[row * truth.shape[1] + given[int(doubt[row, given].argmax())]] = text
    return blamed


def _probability(logit: np.float32) -> float:
    return float(sigmoid(np.asarray(logit, np.float64)))


def _single_valued_columns(labels: Labels, model: Model | None) -> list[np.ndarray]:
    """Return the positions of the values of each column in which an image should have one at most."""
    stated = {str(term.column): True for term in (model.terms if model else ()) if term.single_valued}
    stated |= labels.single_valued
    columns = defaultdict(list)
    for at, entry in enumerate(labels.entries):
        if entry.value is not None:
            columns[entry.column].append(at)
    of_boxes = labels.boxes.counterparts(labels.entries) if labels.boxes else {}

    def is_single_valued(name: str, values: list[int]) -> bool:
        entries = [labels.entries[at] for at in values]
        return stated.get(name, entries[0].key not in of_boxes and is_nearly_single_valued(entries))

    return [np.array(values) for name, values in columns.items() if is_single_valued(name, values)]


def write_suspects(path: Path, suspects: Sequence[Suspect], folder: Path | None) -> None:
    """Write a gallery of suspects, with a section for each kind of doubt."""

    def card(suspect: Suspect) -> Card:
        alternative = {suspect.alternative: suspect.alternative_probability} if suspect.alternative else {}
        probability = None if np.isnan(suspect.probability) else suspect.probability
        return Card(
            suspect.id,
            image_file(folder, suspect.id),
            probability,
            alternative,
            boxes=suspect.boxes,
            title=suspect.concept,
        )

    sections = [
        Section(
            "Two values of one column",
            [card(each) for each in suspects if each.clashes],
            ["Each image is labelled with both, and can have only one. The less likely is in bold."],
        ),
        Section(
            "Labelled, but not seen",
            [card(each) for each in suspects if each.label and not each.clashes],
            ["The label is in bold, beside the probability that the image shows it. Any box is the label's own."],
        ),
        Section(
            "Seen, but labelled as absent",
            [card(each) for each in suspects if not each.label],
            ["The labels deny the concept in bold. Beside it is its probability, and any box is where it was seen."],
        ),
    ]
    write_gallery(path, [section for section in sections if section.cards] or [Section("Doubtful labels", [], [])])
