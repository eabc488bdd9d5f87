"""Giving, removing and renaming a workspace's answers. Every change is a new row of the answers file."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import NamedTuple

from visualgebra.errors import QueryError, VisualgebraError
from visualgebra.labels.entries import STATEMENT, is_statement, one_object, split_object
from visualgebra.labels.readers.answers import Answer
from visualgebra.labels.statements import answer_name
from visualgebra.workspace.answer_log import AnswerLog, Conflict
from visualgebra.workspace.current_answers import CurrentAnswers
from visualgebra.workspace.places import Places
from visualgebra.workspace.snapshot import Snapshot


class Given(NamedTuple):
    """The `row` that holds an answer, the row `before` it, and the other answers that it contradicts and `replaced`."""

    row: Answer | None
    before: Answer | None
    replaced: Sequence[Answer] = ()


class AnswerEdit(NamedTuple):
    """A change to `size` answers, which `undo` knows by its `time`. In `clashes` of them, two answers disagreed."""

    time: datetime
    size: int
    clashes: int = 0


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
    ) -> Given:
        """Answer for an image, and return once that is on disk.

        An answer that stands already is not written again, and its row is then also the one before. With `replaces`,
        the row before must be on that line.
        """
        with self._changing(snapshot) as (current, log):
            before = current.latest(image, concept)
            if replaces is not None and (before is None or before.line != replaces):
                raise Conflict("That has been answered again since, perhaps in another tab. The later answer stands.")
            if before is not None and current.standing(image, concept) is None:
                if value is None and before.value is not None and replaces is not None:  # it is overruled, for now
                    log.add([_as_now(current, before._replace(value=None))])
                before = before._replace(value=None)
            if value == (before and before.value):
                return Given(before, before)
            word = current.first_name(split_object(concept)[0]) or (before.started_as if before and replaces else "")
            answer = _as_now(current, Answer(0, image, current.name_of(concept), value, asked, started_as=word))
            saved, now = log.add([*_example_rows(current, answer), answer])[-1], self.current(snapshot)
            others = (each[image] for each in current.by_concept.values() if image in each)
            return Given(
                saved, before, [each for each in others if each != before and not now.standing(image, each.concept)]
            )

    def remove(
        self, snapshot: Snapshot, concept: str, line: int | None = None, expected: int | None = None
    ) -> AnswerEdit:
        """Take back all the answers about a concept, which must be as many as `expected`, or the one on a `line`."""
        with self._changing(snapshot) as (current, log):
            answers = [each for each in _all_about(current, concept) if line in (None, each.line)]
            if not answers:
                raise Conflict("That has been removed already, perhaps in another tab.")
            if expected not in (None, len(answers)):
                raise Conflict(f"There are {len(answers):,} answers now, as another tab has changed them. Look again.")
            hidden = current.overruled(concept) if line is None else []
            return AnswerEdit(log.add(_taken_back(current, [*answers, *hidden]))[0].time, len(answers))

    def rename(self, snapshot: Snapshot, concept: str, name: str) -> AnswerEdit:
        """Move the answers about a concept and the statements that name it. Of two that clash, the later wins.

        The concept keeps the word that it started as, and so its scores, unless it joins one that is taught already.
        """
        with self._changing(snapshot) as (current, log):
            concept, name = current.name_of(concept), current.name_of(name)
            if name == concept:
                raise QueryError(f"That is another way to write {name!r}: choose a different name.")
            if not _all_about(current, concept):
                raise VisualgebraError(f"There are no answers about {concept!r}.")
            old, moved, size, clashes = list[Answer](), list[Answer](), 0, 0
            word = _first_name_after(current, concept, name)
            for source, target in _new_names(current, concept, name).items():
                there = {(each.image, each.content, each.concept): each for each in _all_about(current, target)}
                for answer in (answers := _all_about(current, source)):
                    new = one_object(target, split_object(answer.concept)[1])
                    other = there.get((answer.image, answer.content, new))
                    clashes += other is not None and other.value != answer.value
                    if other is None or (other.time, other.line) < (answer.time, answer.line):
                        moved.append(answer._replace(concept=new, started_as=word if target == name else ""))
                old, size = [*old, *answers, *current.overruled(source)], size + len(answers)
            moved.sort(key=lambda each: (each.time, each.line))
            return AnswerEdit(log.add([*moved, *_taken_back(current, old)])[0].time, size, clashes)

    def undo(self, snapshot: Snapshot, time: datetime) -> int:
        """Undo the `AnswerEdit` of this time, and return how many answers are back. Those given since then stand."""
        with self._changing(snapshot) as (current, log):
            rows = self.given + log.answers()
            then, restored = CurrentAnswers(snapshot).after([row for row in rows if row.time < time]), []
            for row in (row for row in rows if row.time == time):
                ids = [snapshot.index.ids[each] for each in snapshot.contents.find(row.image, row.content)]
                if not ids:
                    earlier = then.lost.get(then.name_of(row.concept), {}).get(row.content or row.image)
                elif (latest := current.latest(ids[0], row.concept)) and latest.time == time:
                    earlier = then.standing(ids[0], row.concept)
                else:
                    continue
                restored.append(earlier or row._replace(value=None))
            if not restored:
                raise Conflict("That has been undone already, or answered again since.")
            log.add([_as_now(current, each) for each in sorted(restored, key=lambda each: (each.time, each.line))])
            return sum(each.value is not None for each in restored)

    def record_contents(self, snapshot: Snapshot) -> None:
        """Record in the file what each answered photo holds, where a row is older than that column or than an edit."""
        contents = snapshot.contents

        @cache
        def now(image: str, content: str) -> str:
            rows = contents.find(image, content)
            return (rows and contents.of(rows[0])) or content

        if self.log is not None and snapshot.index.digests is not None:
            self.log.record_contents(lambda answer: now(answer.image, answer.content))


def _as_now(current: CurrentAnswers, answer: Answer) -> Answer:
    """Return an answer with the present content of its photo, if that is the one under its id."""
    contents = current.snapshot.contents
    row = contents.rows.get(answer.image, -1)
    return answer._replace(content=contents.of(row)) if row in contents.find(answer.image, answer.content) else answer


def _all_about(current: CurrentAnswers, concept: str) -> list[Answer]:
    """Return a concept's answers, with or without a photo, and those for its single objects."""
    here, lost = current.all_about(concept)
    return [*(_as_now(current, each) for each in here), *lost]


def _first_name_after(current: CurrentAnswers, concept: str, name: str) -> str:
    """Return the word that a `concept` will have started as under a new `name`. It is empty if that is the name."""
    base = current.snapshot.base
    if base.vocabulary.is_label(name) or _all_about(current, name):
        return current.first_name(name)
    word = current.first_name(concept) or next((term.words for term in base.vocabulary.lookup(concept)), concept)
    return "" if current.name_of(word) == name else word


def _taken_back(current: CurrentAnswers, answers: Sequence[Answer]) -> list[Answer]:
    return [_as_now(current, each)._replace(value=None, asked="list") for each in answers]


def _example_rows(current: CurrentAnswers, answer: Answer) -> list[Answer]:
    """Return an empty row for each example image in an answer's statement, by which it is found again once moved."""
    examples = (
        each for each in current.meanings.examples(answer.concept) if each.image in current.snapshot.contents.rows
    )
    rows = (_as_now(current, Answer(0, each.image, answer_name(each), None, answer.asked)) for each in examples)
    return [row for row in rows if row.content != current.recorded.get(row.image, "")]


def _new_names(current: CurrentAnswers, concept: str, name: str) -> dict[str, str]:
    """Return the new name of a concept, and of each answered statement that has it."""
    names = {concept: name}
    for statement in filter(is_statement, {split_object(each)[0] for each in (*current.by_concept, *current.lost)}):
        text = statement[len(STATEMENT) :].strip()
        if (renamed := current.meanings.renamed(text, concept, name)) != text:
            names[statement] = current.name_of(f"{STATEMENT} {renamed}")
    return names
