"""`Classifier`: one query, ready to score, search and explain."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from visualgebra.backbones.backbone import BackboneLike
from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.methods import find_method
from visualgebra.compiler.neural import NOT_LINEAR, Hyperplane
from visualgebra.english.reading import Readable
from visualgebra.errors import VisualgebraError, warn
from visualgebra.index.index import Index
from visualgebra.labels.detections import Detections
from visualgebra.labels.labels import Labels
from visualgebra.language.printing import shorten
from visualgebra.scorers.model import Model, NoHyperplaneError
from visualgebra.scorers.modules.formula import CERTAIN
from visualgebra.search.explanation import Explanation, explain
from visualgebra.search.finding import find, results_of
from visualgebra.search.informed import InformedQuery, predictions
from visualgebra.search.known import Known
from visualgebra.search.notes import is_calibrated, notes_of
from visualgebra.search.ordering import allowed_rows, how_many
from visualgebra.search.photos import embedded
from visualgebra.search.places import SEEN, objects_of
from visualgebra.search.results import Results
from visualgebra.search.scanning import Scan

if TYPE_CHECKING:
    import pandas as pd

    from visualgebra.export.module import EmbeddingModule, PixelModule
    from visualgebra.search.audit.estimate import Estimate


class Classifier:
    """Scores photos, an index or raw embeddings by one query. `Algebra.compile` makes one.

    `query` is the query as it was read. A `neural` classifier also has `coef_` and `intercept_`.
    """

    classes_ = np.array([False, True])

    def __init__(
        self,
        model: Model,
        query: Readable,
        method: str,
        *,
        known: Labels | None = None,
        detections: Detections | None = None,
    ) -> None:
        self.informed = InformedQuery.of(query, model, find_method(method), Known.of(model, known, detections))
        self.model, self.query = model, self.informed.query
        self.method, self.form = self.informed.method.family, self.informed.method.form
        self._known = known
        # What is left of a query with facts differs from image to image, so it is compiled as they are met.
        self._compiled = None if self.informed.has_facts else self.informed.compiled(self.query)
        if isinstance(self._compiled, Hyperplane) and not self._compiled.is_linear:
            warn(NOT_LINEAR)

    def __repr__(self) -> str:
        return f"Classifier({shorten(self.query)!r}, method={self.method!r})"

    def _knowing(self, known: Labels | None, detections: Detections | None = None) -> InformedQuery:
        """Return the query with other labels or detections. It is bound again where those may change its names."""
        own = self.informed.known.detections
        known, detections = self._known if known is None else known, own if detections is None else detections
        if known is self._known and detections is own:
            return self.informed
        given = Known.of(self.model, known, detections)
        if detections is own and not given.vocabulary.facts.given and not self.informed.known.vocabulary.facts.given:
            return self.informed.knowing(given)
        return InformedQuery.of(self.informed.reading, self.model, self.informed.method, given)

    def _hyperplane(self) -> np.ndarray:
        if self.informed.boxed is not None:
            raise NoHyperplaneError("one hyperplane cannot hold what boxes answer: compile the query without them")
        if (atom := next((atom for atom in self.query.atoms() if atom.needs != "model"), None)) is not None:
            raise NoHyperplaneError(f"one hyperplane cannot hold {atom}: filter by it separately")
        if not isinstance(self._compiled, Hyperplane):
            raise AttributeError(f"only the method 'neural' gives one hyperplane, not {self.method!r}")
        return self._compiled.vector.cpu().numpy().copy()

    @property
    def coef_(self) -> np.ndarray:
        """The weights of a `neural` classifier (1 × d), which apply to `algebra.transform(x)`."""
        return self._hyperplane()[None, :-1]

    @property
    def intercept_(self) -> np.ndarray:
        """The bias of a `neural` classifier, as an array of one number."""
        return self._hyperplane()[-1:]

    @property
    def calibrated(self) -> bool:
        """False where a part of the query has too few labels to calibrate it, or the composer is set not to."""
        return is_calibrated(self.informed)

    @property
    def notes(self) -> list[str]:
        """What a reader of the results should know about how the query was read."""
        return list(map(str, notes_of(self.informed)))

    def decision_function(self, x: Any, *, backbone: BackboneLike | None = None) -> np.ndarray:
        """Return a finite logit for each image of `x`. That and `backbone` are as in `predict_proba`."""
        return predictions([self.informed], self.model, embedded(x, self.model, backbone))[:, 0]

    def predict_proba(self, x: Any, *, backbone: BackboneLike | None = None) -> np.ndarray:
        """Return how likely the query is to be false, and true, of each image.

        Args:
            x: an index, raw embeddings, or one or several photos as paths or PIL images.
            backbone: what embeds the photos. It is needed only for your own module or a fine-tuned one.

        Returns:
            n × 2: the probabilities that the query is false, and true.
        """
        logits = self.decision_function(x, backbone=backbone)
        if self._compiled is None or self._compiled.constant is not None:  # facts or logic may leave no doubt
            logits[abs(logits) == CERTAIN] *= np.inf
        return sigmoid(np.stack([-logits, logits], 1))

    def predict(self, x: Any, *, backbone: BackboneLike | None = None) -> np.ndarray:
        """Return whether each image of `x` likelier matches than not. That and `backbone` are as in `predict_proba`."""
        return self.decision_function(x, backbone=backbone) > 0

    def to_module(
        self, inputs: str | None = None, *, backbone: BackboneLike | None = None, regions: bool | None = None
    ) -> EmbeddingModule | PixelModule:
        """Return the query as a differentiable `torch.nn.Module`, which gives the logits that `search` goes by.

        It is on the CPU, has frozen copies of the weights, and `torch.export` takes it. It only predicts, so a query
        with facts or example images has none.

        Args:
            inputs: "pixels" puts the backbone inside. The module then takes n × 3 × height × width floats from 0 to 1,
                at `module.size`, as `module.read(photos)` gives them. With "embeddings" it takes those (… × width) and
                any regions, with their boxes, objectness and colours. By default, "pixels" where search reads
                regions, unless `regions` is given.
            backbone: as in `predict_proba`.
            regions: whether the index that you search has regions; by default, as that of the fit.

        >>> import torch
        >>> x = torch.zeros(3, 24, requires_grad=True)
        >>> algebra.compile("red AND NOT boots").to_module()(x).sum().backward()
        >>> bool(x.grad.any())
        True
        """
        from visualgebra.export.module import WITHOUT_REGIONS, module_of, reads_regions

        would_lose = regions is None and reads_regions([self.informed], regions)
        inputs = inputs or ("pixels" if would_lose else "embeddings")
        if inputs == "embeddings" and would_lose:
            warn(WITHOUT_REGIONS)
        return module_of([self.informed], inputs, backbone, regions, several=False)

    def to_onnx(
        self,
        path: str | Path,
        *,
        inputs: str = "pixels",
        backbone: BackboneLike | None = None,
        regions: bool | None = None,
    ) -> None:
        """Write the module of `to_module` as one ONNX file, which needs only ONNX Runtime and takes any batch size.

        Args:
            path: the file. Its output is `logits`, and its metadata holds the query and says how to prepare a photo.
            inputs: "pixels", or "embeddings" for a file with no backbone. That also takes `regions` if it reads them.
            backbone, regions: as for `to_module`.
        """
        from visualgebra.export.onnx_file import write_onnx

        write_onnx(Path(path), {str(self.query): self.informed}, inputs, backbone, regions, several=False)

    def search(
        self,
        index: Index,
        *,
        k: int | None = None,
        min_probability: float | None = None,
        only: Iterable[str] | None = None,
        exclude: Iterable[str] | None = None,
        known: Labels | None = None,
        detections: Detections | None = None,
    ) -> Results:
        """Find the images that match best.

        Args:
            index: the images to search.
            k: how many to give; by default 20, or every match where there is a `min_probability`.
            min_probability: the least probability of a match.
            only: the ids to consider. Like facts, they filter before the best are chosen.
            exclude: the ids to pass over.
            known: labels, which replace predictions leaf by leaf and supply facts.
            detections: a detector's boxes, which answer for its classes wherever the labels do not.

        Returns:
            `Results`, best first, with no image that labels or facts rule out. The model's own probability
            orders equals, and then the id.

        >>> algebra.compile("suede boots").search(index, k=3, known=labels).probabilities
        array([1., 1., 1.])
        """
        if not isinstance(index, Index):
            raise VisualgebraError(f"search takes an Index, not {type(index).__name__}: see Index.from_embeddings")
        if k is not None and (not hasattr(k, "__index__") or k < 0):
            raise VisualgebraError(f"k must be a whole number from 0 up, not {k!r}")
        if min_probability is not None and not 0 <= min_probability <= 1:
            raise VisualgebraError(f"the least probability must be from 0 to 1, not {min_probability}")
        informed, allowed = self._knowing(known, detections), allowed_rows(index, only, exclude)
        count = how_many(k, min_probability)
        found = find(informed, index, count, min_probability, allowed)
        if found.why_empty:
            warn(found.why_empty)
            if min_probability is None:  # the nearest images are no matches, so they are given only if asked for
                count = k or 0
        notes = list(map(str, found.notes))
        return results_of(informed, index, found.rows[:count], found.probabilities[:count], notes)

    def facts_of(self, index: Index, image: str, *, known: Labels | None = None) -> dict[str, str]:
        """Return the facts of one `image` of an `index` as text: its file's, and those of the labels `known`."""
        return self._knowing(known).known.facts.of_image(index, index.find(image))

    def results(
        self, index: Index, rows: np.ndarray, probabilities: np.ndarray, *, notes: list[str], title: str | None = None
    ) -> Results:
        """Return `Results` for images of your own choice, to make a gallery of them.

        Args:
            index: the images.
            rows: the positions of the chosen ones, in order.
            probabilities: one for each of those.
            notes: shown above them.
            title: by default, the query.
        """
        return results_of(self.informed, index, rows, probabilities, notes, title)

    def audit(self, index: Index, *, k: int = 100, seed: int = 0) -> pd.DataFrame:
        """Draw a random sample of images to check, most of them from where the probabilities are in doubt.

        Args:
            index: the images to count among.
            k: how many to draw.
            seed: another seed draws another sample.

        Returns:
            A row for each image: its `id`, an empty `match`, the `query`, and a `ticket` that records the draw.
            Fill in `match` with 1 or 0 from the top down, and pass the table, or a file of it, to `estimate`.
        """
        from visualgebra.search.audit.estimate import draw_audit

        return draw_audit(self.informed, index, k, seed)

    def estimate(self, index: Index, answers: Any) -> Estimate:
        """Count the true matches in an index, and measure precision and recall, from an audit.

        Args:
            index: the images that the audit was drawn from.
            answers: the table from `audit`, or the path of a file of it, with `match` filled in as far as you got.
                Other labels are refused, as they are no random sample.

        Returns:
            An `Estimate`, whose figures each have a 95% interval.

        >>> classifier = algebra.compile("boots AND zipper")
        >>> sample = classifier.audit(index, k=60)
        >>> sample["match"] = truth.select(sample["id"]).truth("boots AND zipper")
        >>> count = classifier.estimate(index, sample).count
        >>> count.low <= int(truth.truth("boots AND zipper").sum()) <= count.high
        True
        """
        from visualgebra.search.audit.estimate import audited_logits, estimate_from

        return estimate_from(self.informed, index, audited_logits(self.informed, index), answers)

    def objects(
        self,
        index: Index,
        *,
        min_probability: float = SEEN,
        known: Labels | None = None,
        detections: Detections | None = None,
    ) -> pd.DataFrame:
        """Return the objects of each thing in the query, whether or not their image matches all of it.

        Args:
            index: the images, which must have regions unless labels or detections answer every thing.
            min_probability: the least probability that an object is such a thing.
            known: as for `search`. Where their boxes settle a thing, those are its objects.
            detections: as for `search`. The objects of its classes are its boxes.

        Returns:
            A table of `id`, `thing`, `probability`, and `left`, `top`, `right` and `bottom` as shares of the image.

        >>> algebra.compile("two red cars").objects(photos).thing[0]  # doctest: +SKIP
        'red car'
        """
        informed, rows = self._knowing(known, detections), np.arange(len(index))
        return objects_of(Scan(self.model, index), informed, rows, min_probability)

    def explain(
        self,
        index: Index | None = None,
        image: str | None = None,
        *,
        known: Labels | None = None,
        detections: Detections | None = None,
    ) -> Explanation:
        """Show how the query was read, and why an image scores as it does.

        Args:
            index: the images, with `image`.
            image: the id of one.
            known, detections: as for `search`.

        Returns:
            An `Explanation`: the bound query, its normal form and its tree, with the image's probability at each node.

        >>> print(algebra.compile("red OR zipper").explain().splitlines()[0])
        query:       red OR zipper
        """
        if (index is None) != (image is None):
            raise VisualgebraError("to explain an image, give both the index and the image's id")
        return explain(self._knowing(known, detections), index, image)
