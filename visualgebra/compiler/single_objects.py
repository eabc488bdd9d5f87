"""Learning from answers for single objects. Each is about the region whose box overlaps its own best."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.metrics import sigmoid
from visualgebra.common.objects import ious
from visualgebra.compiler.inference import Inference
from visualgebra.index.arrays import spread_rows
from visualgebra.index.contents import sample_rows
from visualgebra.index.index import Index
from visualgebra.index.regions import mix
from visualgebra.labels.entries import split_object
from visualgebra.labels.positions import positions
from visualgebra.language.expression import Atom, Concept, Phrase
from visualgebra.scorers.corrections import MARGIN, object_logits
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.objects import Candidates, to_logits
from visualgebra.scorers.solvers.corrections import fit_to_answers

# These were chosen on the labelled scenes, with the user that benchmarks/teaching.py simulates.
_VARIANCE, _BIAS_VARIANCE = 400.0, 0.1  # of an object's correction through its region, and of its bias
_PASSED_OVER = 0.4  # an object this likely is outlined, so it stays as it was beside one that is answered for
_LEAST_OVERLAP = 0.1  # the IoU below which no region stands for a box
_BEYOND_DOUBT = 1.5  # how much further an answered object's logit is moved than a fit would take it
_USUAL, _PER_AXIS = 400, 12  # regions whose main axes the correction leaves out, and how many of them give an axis
_SAMPLE = 512  # images whose likely objects keep their mean logit


class ObjectAnswers(NamedTuple):
    """Whether some `regions`, each of the image at its place in `rows`, are a `thing`."""

    thing: Atom
    rows: np.ndarray
    regions: np.ndarray
    values: np.ndarray

    def candidates(self, model: Model, index: Index, rows: np.ndarray) -> Candidates:
        """Return the thing's objects in some rows, by a model that has not learned from these answers."""
        module = model.objects(self.thing)
        assert module is not None
        return cast(Candidates, Images.of(index, rows, model.device).run([module])[0])

    def weights(self, model: Model, index: Index) -> Tensor:
        """Return the weights and the bias that `CorrectedObjects` adds."""
        regions, classifiers = index.regions, model.concepts.regions
        assert regions is not None
        assert classifiers is not None
        rows = sample_rows(index, _SAMPLE, np.unique(self.rows))
        found, at = self.candidates(model, index, rows), (rows == self.rows[:, None]).argmax(1)
        beliefs, shown = object_logits(found).cpu().numpy(), to_logits(found.marginal).cpu().numpy()
        truth = np.full_like(beliefs, np.nan)
        truth[at] = np.where(sigmoid(shown[at]) > _PASSED_OVER, sigmoid(beliefs[at]), np.nan)
        truth[at, self.regions] = self.values
        beliefs[at, self.regions] -= np.where(self.values, 1, -1) * (MARGIN + _BEYOND_DOUBT)
        mean, deviation = classifiers.moments[:, 0].cpu()
        size = (_VARIANCE / len(mean)) ** 0.5 / deviation

        def features(chosen: np.ndarray) -> Tensor:
            images, places = np.divmod(chosen, beliefs.shape[1])
            vectors = mix(regions[rows[images]], np.eye(beliefs.shape[1])[places, None])[:, 0]
            return size * (torch.from_numpy(vectors) - mean)

        usual = features(spread_rows(beliefs.size, _USUAL))
        axes = torch.linalg.svd(usual, full_matrices=False).Vh[: len(usual) // _PER_AXIS]

        def own_features(chosen: np.ndarray) -> Tensor:
            return (vectors := features(chosen)) - vectors @ axes.T @ axes

        given = beliefs.ravel(), truth.ravel(), own_features, _BIAS_VARIANCE, 1e-9
        weights, _, bias = fit_to_answers(*given, searches=[shown.ravel()])
        return torch.cat([size * weights, (bias - size * weights @ mean)[None]])


def object_answers(model: Model, inference: Inference, index: Index, keys: Container[str]) -> dict[str, ObjectAnswers]:
    """Return the answers for single objects, by those `keys` of their things' variables. Nouns come before phrases."""
    found: dict[str, list[tuple[Atom, int, int, bool]]] = {}
    statements = [each for each in inference.statements if each.objects and isinstance(each.query, Concept | Phrase)]
    if not statements or inference.labels is None or index.boxes is None or not model.theory.regions:
        return {}
    row_of = {place: row for row, place in enumerate(positions(inference.labels, index).tolist())}
    for statement in sorted(statements, key=lambda each: isinstance(each.query, Phrase)):
        key = model.variable_of(thing := cast(Atom, statement.query)).key
        for entry in statement.objects if key in keys and model.objects(thing) else ():
            box = np.array([split_object(entry.column)[1]])
            for place in row_of.keys() & np.flatnonzero(entry.known).tolist():
                if (
                    overlaps := ious(box, np.asarray(index.boxes[row_of[place]], np.float32))[0]
                ).max() > _LEAST_OVERLAP:
                    answer = thing, row_of[place], int(overlaps.argmax()), place in entry.positives
                    found.setdefault(key, []).append(answer)
    return {
        key: ObjectAnswers(own[0][0], *map(np.array, zip(*sorted(each[1:] for each in own), strict=True)))
        for key, own in found.items()
    }
