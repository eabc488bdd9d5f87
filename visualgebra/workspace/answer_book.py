"""Giving, removing and renaming a workspace's answers. Every change is a new row of the answers file."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from visualgebra.errors import QueryError, VisualgebraError
from visualgebra.labels.readers.answers import Answer
from visualgebra.workspace.answer_log import AnswerLog, Conflict
from visualgebra.workspace.current_answers import CurrentAnswers
from visualgebra.workspace.places import Places
from visualgebra.workspace.snapshot import Snapshot


class AnswerBook:
    """The answers that were `given` as label files, then those of the `log` in the `places`, which takes new ones."""

    def __init__(self, given: Sequence[Answer], places: Places | None) -> None:
        self.given = list(given)
        self.log = AnswerLog(places.answers, places.lock(places.answers)) if places else None
        self._current: CurrentAnswers | None = None
        self._turn = threading.RLock()

    def current(self, snapshot: Snapshot) -> CurrentAnswers:
        """Return the answers that count now. This never waits for a refit."""
        with self._turn:
            last = self._current if self._current and self._current.snapshot is snapshot else CurrentAnswers(snapshot)
            self._current = last.after(self.given + self.log.answers() if self.log else self.given)
            return self._current

    @contextmanager
    def _changing(self, snapshot: Snapshot) -> Iterator[tuple[CurrentAnswers, AnswerLog]]:
        assert self.log is not None
        with self._turn, self.log.writing():
            yield self.current(snapshot), self.log

    def give(
        self,
        snapshot: Snapshot,
        image: str,
        concept: str,
        value: bool | None,
        asked: str,
        *,
        replaces: int | None = None,
    ) -> tuple[Answer | None, Answer | None]:
        """Answer for an image. Return the row that holds the answer, once it is on disk, and the row before it.

        An answer that stands already is not written again, and the two are then the same. With `replaces`, the row
        before must be on that line.
        """
        with self._changing(snapshot) as (current, log):
            before, counted = current.latest(image, concept), current.of_concept(concept).get(image)
            if replaces is not None and (before is None or before.line != replaces):
                raise Conflict("That has been answered again since, perhaps in another tab. The later answer stands.")
            if before is not None and counted is None:
                before = before._replace(value=None)
            if value == (before and before.value):
                return before, before
            content = snapshot.contents.of(snapshot.contents.rows[image])
            return log.add([Answer(0, image, current.name_of(concept), value, asked, content=content)])[0], before

    def remove(self, snapshot: Snapshot, concept: str, line: int | None = None) -> int:
        """Take back all the answers about a concept, or only the one on a `line`. Return how many there were."""
        with self._changing(snapshot) as (current, log):
            answers = [each for each in _all_about(current, concept) if line in (None, each.line)]
            if not answers:
                raise Conflict("That has been removed already, perhaps in another tab.")
            return len(log.add([each._replace(value=None, asked="list") for each in answers]))

    def rename(self, snapshot: Snapshot, concept: str, name: str) -> int:
        """Move a concept's answers to another name, whose own answers stand. Return how many were moved."""
        with self._changing(snapshot) as (current, log):
            name, answers = current.name_of(name), _all_about(current, concept)
            if name == current.name_of(concept):
                raise QueryError(f"That is another way to write {name!r}: choose a different name.")
            if not answers:
                raise VisualgebraError(f"There are no answers about {concept!r}.")
            taken = {(each.image, each.content) for each in _all_about(current, name)}
            moved = [each._replace(concept=name) for each in answers if (each.image, each.content) not in taken]
            log.add([*moved, *(each._replace(value=None, asked="list") for each in answers)])
            return len(moved)

    def record_contents(self, snapshot: Snapshot) -> None:
        """Record in the file what each answered photo holds, where a row is older than that column or than an edit."""
        contents = snapshot.contents

        @cache
        def now(image: str, content: str) -> str:
            rows = contents.find(image, content)
            return (rows and contents.of(rows[0])) or content

        if self.log is not None and snapshot.index.digests is not None:
            self.log.record_contents(lambda answer: now(answer.image, answer.content))


def _all_about(current: CurrentAnswers, concept: str) -> list[Answer]:
    """Return a concept's answers, with or without a photo. Each of the first kind has its photo's present content."""
    contents = current.snapshot.contents
    here = [
        each._replace(content=contents.of(contents.rows[each.image])) for each in current.of_concept(concept).values()
    ]
    return [*here, *current.lost.get(current.name_of(concept), {}).values()]
