"""The app's state: what has been loaded, and the model as the answers so far have taught it."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from visualgebra.errors import VisualgebraError
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.labels.readers.answers import Answer, answers_table
from visualgebra.language.expression import Query
from visualgebra.web.loading import Loaded, Loader
from visualgebra.web.rankings import Rankings
from visualgebra.workspace.answer_log import AnswerLog, Answers
from visualgebra.workspace.named_queries import NamedQueries
from visualgebra.workspace.places import Places
from visualgebra.workspace.workspace import Session

if TYPE_CHECKING:
    from visualgebra.algebra import Algebra
    from visualgebra.classifier import Classifier


@dataclass(frozen=True, eq=False)
class Taught:
    """`labels` are the given ones with the answers. `kept` are concepts that the answers did not refit."""

    loaded: Loaded
    answers: Answers
    algebra: Algebra
    labels: Labels | None
    kept: frozenset[str] = frozenset()

    @property
    def index(self) -> Index:
        return self.loaded.index


class Workbench:
    def __init__(self, session: Session, places: Places) -> None:
        self.session, self.places = session, places
        self.run = secrets.token_hex(4)
        self.loader = Loader(session)
        self.log = AnswerLog(places.answers, places.lock(places.answers))
        self.named = NamedQueries(places.queries, places.lock(places.queries))
        self.rankings = Rankings()
        self._turn = threading.RLock()
        self._taught: Taught | None = None

    @property
    def loaded(self) -> Loaded:
        if (loaded := self.loader.loaded) is None:
            raise VisualgebraError("No image is ready yet.")
        return loaded

    @property
    def version(self) -> str:
        """Changes whenever a search could give something else."""
        loaded = self.loader.loaded
        return str((self.run, loaded and (len(loaded.index), id(loaded.algebra)), self.log.stamp(), self.named.stamp()))

    @contextmanager
    def taught(self) -> Iterator[Taught]:
        """The model with every answer, for one request at a time. Answers given in a burst share one refit."""
        with self._turn:
            loaded, answers, last = self.loaded, self.log.latest(), self._taught
            if last is None or last.loaded is not loaded:
                last = Taught(loaded, {}, loaded.algebra, loaded.labels)
            self._taught = last if last.answers is answers else self._teach(last, answers)
            yield self._taught

    def expand(self, query: str, taught: Taught) -> Query:
        """The query with the saved queries that it names written out."""
        return self.named.expand(query, taught.algebra.vocabulary.is_name)

    def compile(self, query: str, taught: Taught) -> Classifier:
        return taught.algebra.compile(self.expand(query, taught), known=taught.labels)

    def _teach(self, last: Taught, answers: Answers) -> Taught:
        loaded = last.loaded

        def standing(given: Answers) -> list[Answer]:
            found = (each for each in given.values() if each.value is not None and each.image in loaded.rows)
            return [each._replace(line=0) for each in found]

        ours = standing(answers)
        changed = {each.concept for each in set(ours) ^ set(standing(last.answers))}
        labels = loaded.labels
        if ours:
            answered = Labels.read([answers_table(str(self.log.path), ours)])
            labels = answered if labels is None else labels.join(answered)
        taught = {each.concept for each in ours}
        kept = frozenset(name for name in taught if self._knows_better(loaded, name, labels))
        # A concept with no answer left must be just as it was loaded.
        start, names = (last.algebra, changed - kept) if changed <= taught else (loaded.algebra, taught - kept)
        algebra = start.update(loaded.index, labels, sorted(names)) if names else start
        return Taught(loaded, answers, algebra, labels, kept)

    def _knows_better(self, loaded: Loaded, concept: str, labels: Labels | None) -> bool:
        """Whether a refit would forget labels that a saved model had. Only a plain `fit` on whole images is kept."""
        model = loaded.algebra.model_
        if self.session.options.model is None or (model.regions is None and model.adjustments is None):
            return False
        then, now = (
            sum(term.positives + term.negatives for term in given.vocabulary.lookup(concept)) if given else 0
            for given in (loaded.algebra, labels)
        )
        return now < then
