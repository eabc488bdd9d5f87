"""A compiled query."""

from __future__ import annotations

import copy
import shlex
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from visualgebra.backbones.backbone import BackboneLike
from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.formula import CERTAIN
from visualgebra.compiler.leaves import Leaves
from visualgebra.compiler.methods import METHODS
from visualgebra.compiler.module import QueryModule
from visualgebra.compiler.neural import NOT_LINEAR, Hyperplane
from visualgebra.compiler.program import as_index
from visualgebra.compiler.regional_leaves import leaves_of
from visualgebra.errors import LimitError, VisualgebraError, warn
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.language import expression as ast
from visualgebra.language.expression import Expression, Query
from visualgebra.language.facts import Comparison, Like
from visualgebra.language.names import quote
from visualgebra.language.printing import label, shorten
from visualgebra.logic.measures import term_bound
from visualgebra.logic.normal_forms import normal_form
from visualgebra.logic.sat import witness
from visualgebra.models.model import Model
from visualgebra.modules.settings import require_one_of
from visualgebra.search import ranking
from visualgebra.search.audit.estimate import Estimate, draw_audit, estimate_from
from visualgebra.search.explanation import Explanation, Line
from visualgebra.search.informed import Informed
from visualgebra.search.known import Known
from visualgebra.search.photos import embedded
from visualgebra.search.places import ABSENT, Box, absent_words, boxes_of
from visualgebra.search.results import Results

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_K = 20
_SHOWN_NODES = 200
_NO_REGIONS = (
    "the model was fitted on regions, but this index has none: whole images are scored, which is less accurate"
)


class NoHyperplaneError(VisualgebraError, AttributeError):
    """`coef_` or `intercept_` of a query that has none."""


class Classifier:
    """Scores an index, or an array of raw embeddings. `Algebra.compile` makes one.

    `query` is the query as it was bound. A `neural` classifier also has `coef_` and `intercept_`.

    >>> classifier = algebra.compile("boots AND NOT red")
    >>> classifier.predict_proba(index).shape
    (400, 2)
    """

    classes_ = np.array([False, True])

    def __init__(self, leaves: Leaves | Model, query: Query, method: str, *, known: Labels | None = None) -> None:
        require_one_of("method", method, list(METHODS))
        self.leaves = leaves if isinstance(leaves, Leaves) else leaves_of(leaves)
        self.model, (self.method, _, form) = self.leaves.model, method.partition("-")
        self.form = form or None
        self._written, self._known, given = query, known, Known.of(self.model, known)
        self.query, self._binding_notes = given.bind(query)
        self.informed = Informed(self.query, self.leaves, method, given)
        self.program = self.informed.own_program
        if isinstance(self.program, Hyperplane) and not self.program.linear:
            warn(NOT_LINEAR)

    def __repr__(self) -> str:
        return f"Classifier({shorten(self.query)!r}, method={self.method!r})"

    def _knowing(self, known: Labels | None) -> Classifier:
        """With other facts the query is bound again, as a column that was learned may now be one of them."""
        if known is None or known is self._known:
            return self
        if isinstance(known, Labels) and not known.fact_columns and not self.informed.known.vocabulary.facts.given:
            same = copy.copy(self)
            same._known, same.informed = known, self.informed.knowing(Known.of(self.model, known))
            return same
        return Classifier(self.leaves, self._written, self.informed.method, known=known)

    @cached_property
    def _looked_up(self) -> list[ast.Atom]:
        return [atom for atom in self.query.atoms() if isinstance(atom, Comparison | Like)]

    def _hyperplane(self) -> np.ndarray:
        if self._looked_up:
            raise NoHyperplaneError(f"one hyperplane cannot hold {self._looked_up[0]}: filter by it separately")
        if not isinstance(self.program, Hyperplane):
            raise AttributeError(f"only the method 'neural' gives one hyperplane, not {self.method!r}")
        return self.program.vector.cpu().numpy().copy()

    @property
    def coef_(self) -> np.ndarray:
        """1 × d weights, which apply to `algebra.transform(x)`."""
        return self._hyperplane()[None, :-1]

    @property
    def intercept_(self) -> np.ndarray:
        return self._hyperplane()[-1:]

    @cached_property
    def _parts(self) -> list[ast.Atom]:
        parts = ast.replace_atoms(self.query, self.model.vocabulary.theory.composition).atoms()
        return [part for part in parts if not isinstance(part, Comparison | Like)]

    @property
    def _raw(self) -> bool:
        return isinstance(self.program, Hyperplane) and not self.program.calibrated

    @property
    def calibrated(self) -> bool:
        """False where a part of the query has too few labels to calibrate it, or the composer is set not to."""
        examples = any(isinstance(atom, Like) for atom in self._looked_up)
        return not self._raw and not examples and not any(self.leaves(part).caveat for part in self._parts)

    @property
    def notes(self) -> list[str]:
        """What a reader of the results should know about how the query was read."""
        notes = list(self._binding_notes)
        notes += [
            f"no labelled image shows {part}: its operator composes it, with the calibration of all phrases"
            for part in self._parts
            if len(part.words) > 1 and self.model.examples_of(part) == 0
        ]
        if caveats := [caveat for part in self._parts if (caveat := self.leaves(part).caveat)]:
            notes.append(
                f"the probabilities are uncalibrated until there are labels: {shorten('; '.join(caveats), 400)}"
            )
        if self._raw:
            notes.append("the probabilities are uncalibrated: the composer was trained with calibrate=False")
        if any(isinstance(atom, Like) for atom in self._looked_up):
            notes.append("the probability of like= is relative: it says how much nearer an image is than the others")
        named = {word for atom in self._parts for word in atom.words}
        notes += [
            f"{quote(term.name)} is learned no better than chance, so the images may not show it: to look it up "
            f"instead, pass --facts {shlex.quote(str(term.column))} (facts= in Labels.read)"
            for term in self.model.layout.terms
            if term.name in named and term.name in self.model.report.get("chance", ())
        ]
        return notes

    @cached_property
    def _impossible(self) -> bool:
        if (self.method == "exact" and not self._looked_up) or self.program.constant is not None:
            return self.program.constant is False
        try:
            return witness(self.query, self.model.vocabulary.theory) is None
        except LimitError:
            return False

    def decision_function(self, x: Any, *, backbone: BackboneLike | None = None) -> np.ndarray:
        """A finite logit for each image of `x`. That and `backbone` are as in `predict_proba`.

        >>> algebra.compile("red OR boots").decision_function(index).shape
        (400,)
        """
        return ranking.score([self.program], embedded(x, self.model, backbone), self.model.fingerprint)[:, 0]

    def _with_certainty(self, x: Any) -> np.ndarray:
        """The logits, infinite where logic or facts leave no doubt."""
        logits = self.decision_function(x)
        if self.program.constant is not None or self._looked_up:
            logits[abs(logits) == CERTAIN] *= np.inf
        return logits

    def predict_proba(self, x: Any, *, backbone: BackboneLike | None = None) -> np.ndarray:
        """How likely the query is on each image.

        Args:
            x: an index, raw embeddings, or one or several photos as paths or PIL images.
            backbone: what embeds the photos. It is needed only for your own module or a fine-tuned one.

        Returns:
            n × 2: the probabilities that the query is false, and true.

        >>> algebra.compile("red OR boots").predict_proba(index).shape
        (400, 2)
        """
        logits = self._with_certainty(embedded(x, self.model, backbone))
        return sigmoid(np.stack([-logits, logits], 1))

    def predict(self, x: Any, *, backbone: BackboneLike | None = None) -> np.ndarray:
        """Whether each image of `x` more likely matches than not. That and `backbone` are as in `predict_proba`.

        >>> bool(algebra.compile("red OR NOT red").predict(index).all())
        True
        """
        return self.decision_function(x, backbone=backbone) > 0

    def to_module(self) -> QueryModule:
        """The query as a differentiable `torch.nn.Module`, from raw embeddings (… × width) to logits (…).

        The module has frozen copies of the weights. It moves between devices, and `torch.export` takes it.
        A query with facts or example images has none, since embeddings do not hold those. Nor do they hold
        regions, so on a backbone with regions the module judges the whole image, which is less accurate.

        >>> import torch
        >>> x = torch.zeros(3, 24, requires_grad=True)
        >>> algebra.compile("red AND NOT boots").to_module()(x).sum().backward()
        >>> x.grad.shape
        torch.Size([3, 24])
        """
        if self._looked_up:
            raise VisualgebraError(f"a module reads embeddings alone, which do not hold {self._looked_up[0]}")
        program, whole = self.program, self.leaves.whole
        if whole is not self.leaves and not isinstance(program, Hyperplane):
            program = METHODS[self.method](self.query, whole)
        return QueryModule(program, self.model.encoder)

    def search(
        self,
        index: Index,
        *,
        k: int | None = None,
        min_probability: float | None = None,
        only: Iterable[str] | None = None,
        exclude: Iterable[str] | None = None,
        known: Labels | None = None,
    ) -> Results:
        """Find the images that match best.

        Args:
            index: the images to search.
            k: how many to give; by default 20, or every match where there is a `min_probability`.
            min_probability: the least probability of a match.
            only: the ids to consider. Like facts, they filter before the best are chosen.
            exclude: the ids to pass over.
            known: labels, which replace predictions leaf by leaf and supply facts.

        Returns:
            `Results`, best first, with no image that labels or facts rule out. The model's own probability
            orders equals, and then the id.

        >>> algebra.compile("suede boots").search(index, k=3, known=labels).probabilities
        array([1., 1., 1.])
        """
        if (other := self._knowing(known)) is not self:
            return other.search(index, k=k, min_probability=min_probability, only=only, exclude=exclude)
        if not isinstance(index, Index):
            raise VisualgebraError(f"search takes an Index, not {type(index).__name__}: see Index.from_embeddings")
        if k is not None and (not hasattr(k, "__index__") or k < 0):
            raise VisualgebraError(f"k must be a whole number from 0 up, not {k!r}")
        if min_probability is not None and not 0 <= min_probability <= 1:
            raise VisualgebraError(f"the least probability must be from 0 to 1, not {min_probability}")
        notes, count = self.notes, DEFAULT_K if k is None and min_probability is None else k
        if self._impossible:
            notes.append(f"the query can never hold, so nothing matches: {shorten(self.query)}")
            warn(notes[-1])
            count = 0
        allowed = ranking.allowed_rows(index, only, exclude)
        found = self.informed.rank(as_index(index, self.model.fingerprint), count, min_probability, allowed)
        notes += found.notes + [_NO_REGIONS] * (self.model.regions is not None and index.regions is None)
        if count != 0 and found.probabilities.max(initial=0) < ABSENT and (absent := self._absent(index)):
            notes.append(absent)
            warn(absent)
            count = k or (0 if min_probability is None else None)
        return self.results(index, found.rows[:count], found.probabilities[:count], notes=notes)

    def _absent(self, index: Index) -> str | None:
        if not (words := absent_words(self.leaves, self.query, index)):
            return None
        return (
            f"no image seems to show {' or '.join(map(quote, words))}: the likeliest has a probability of "
            f"{max(words.values()):.2f}. Try other words, or ask for a number of results (-k) to see the nearest"
        )

    def facts_of(self, index: Index, image: str, *, known: Labels | None = None) -> dict[str, str]:
        """The facts of one `image` of an `index` as text, by name: its file's, and those of the labels `known`.

        >>> algebra.compile("boots").facts_of(index, "0-00000.jpg")
        {'path': '0-00000.jpg'}
        """
        return self._knowing(known).informed.known.facts_of(index, index.find(image))

    def results(
        self, index: Index, rows: np.ndarray, probabilities: np.ndarray, *, notes: list[str], title: str | None = None
    ) -> Results:
        """`Results` for images of your own choice, such as a gallery of them needs.

        Args:
            index: the images.
            rows: the positions of the chosen ones, in order.
            probabilities: one for each of those.
            notes: shown above them.
            title: by default, the query.

        >>> algebra.compile("boots").results(index, np.array([2]), np.array([0.5]), notes=[]).ids
        ['0-00002.jpg']
        """
        atoms = ast.atoms(self.query)[:_SHOWN_NODES]

        def details(limit: int) -> dict[str, np.ndarray]:
            # Rounded as a ranking's logits are, so that they do not depend on how many rows are asked for.
            logits = {_name(atom): self.informed.of(atom, "exact").logits(index, rows[:limit]) for atom in atoms}
            return {name: sigmoid(each.astype(np.float32).astype(np.float64)) for name, each in logits.items()}

        def known(limit: int) -> dict[str, np.ndarray]:
            return {_name(atom): truth for atom, truth in self.informed.known.parts(atoms, index, rows[:limit])}

        def boxes(limit: int) -> list[dict[str, Box]]:
            return boxes_of(self.leaves, {_name(atom): atom for atom in atoms}, index, rows[:limit])

        ids = [index.ids[row] for row in rows.tolist()]
        heading = title or shorten(self.query, 500)
        return Results(
            heading, ids, probabilities, folder=index.folder, notes=notes, details=details, known=known, boxes=boxes
        )

    def audit(self, index: Index, *, k: int = 100, seed: int = 0) -> pd.DataFrame:
        """Draw a random sample of images to check, most of them from where the probabilities are in doubt.

        Args:
            index: the images to count among.
            k: how many to draw.
            seed: another seed draws another sample.

        Returns:
            A row for each image: its `id`, an empty `match`, the `query`, and a `ticket` that records the draw.
            Fill in `match` with 1 or 0 from the top down, and pass the table, or a file of it, to `estimate`.

        >>> algebra.compile("boots AND zipper").audit(index, k=30).shape
        (30, 4)
        """
        return draw_audit(str(self.query), self._audited(index), index, self.model.trained_on, k, seed)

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
        return estimate_from(str(self.query), self._audited(index), index, self.model.trained_on, answers)

    def _audited(self, index: Index) -> np.ndarray:
        """The logits that `search` goes by. An image whose answer hangs on a missing fact is never a match."""
        if not isinstance(index, Index):
            raise VisualgebraError(f"an audit takes an Index, not {type(index).__name__}: see Index.from_embeddings")
        logits = self.informed.logits(as_index(index, self.model.fingerprint))
        return np.where(np.isnan(logits), -np.inf, logits)

    def explain(
        self, index: Index | None = None, image: str | None = None, *, known: Labels | None = None
    ) -> Explanation:
        """Show how the query was read, and why an image scores as it does.

        Args:
            index: the images, with `image`.
            image: the id of one.
            known: labels, as for `search`.

        Returns:
            An `Explanation`: the bound query, its normal form and its tree, with the image's probability at each node.

        >>> print(algebra.compile("red OR zipper").explain().splitlines()[0])
        query:       red OR zipper
        """
        if (other := self._knowing(known)) is not self:
            return other.explain(index, image)
        if (index is None) != (image is None):
            raise VisualgebraError("to explain an image, give both the index and the image's id")
        nodes: list[tuple[int, Expression]] = []
        stack = [(0, self.query)]
        while stack and len(nodes) < _SHOWN_NODES:
            depth, node = stack.pop()
            nodes.append((depth, node))
            below = (node.inner,) if isinstance(node, ast.Phrase) else node.operands
            stack.extend((depth + 1, child) for child in reversed(below))
        lines = [Line(depth, label(node), None) for depth, node in nodes]
        path = None
        if index is not None and image is not None:
            row = index.find(image)
            image, path = index.ids[row], index.folder and index.folder / index.ids[row]
            index = as_index(index, self.model.fingerprint)
            logits = [float(self.informed.of(node).logits(index, np.array([row]))[0]) for _, node in nodes]
            atoms = {label(node): node for _, node in nodes if isinstance(node, ast.Atom)}
            (boxes,) = boxes_of(self.leaves, atoms, index, np.array([row]))
            lines = [line._replace(box=boxes.get(line.label)) for line in map(Line.with_logit, lines, logits)]
        notes = self.notes + [f"only the first {_SHOWN_NODES} nodes are shown"] * bool(stack)
        notes += ["the query can never hold"] * self._impossible
        return Explanation.of(shorten(self.query, 2000), self._normal_form(), self.method, lines, notes, image, path)

    def _normal_form(self) -> str:
        """The form that was folded; where none was, the smaller of the CNF and the DNF."""
        if isinstance(self.program, Hyperplane):
            return f"{shorten(self.program.folded, 2000)}  ({f'{self.form.upper()}, ' if self.form else ''}as folded)"
        try:
            shorter = term_bound(self.query, positive=True) < term_bound(self.query, positive=False)
            dnf = self.form == "dnf" if self.form else shorter
            form = normal_form(self.query, self.model.vocabulary.theory, dnf=dnf)
        except LimitError as error:
            return f"none: {error}"
        return f"{shorten(form, 2000)}  ({'DNF' if dnf else 'CNF'})"


def _name(atom: ast.Atom) -> str:
    if isinstance(atom, Comparison) and atom.kind in ("number", "date", None):
        return f"{atom.field} {atom.relation} {atom.value}"
    return atom.name if isinstance(atom, ast.Phrase) and atom.negated else " ".join(atom.words)
