"""The answers that count now: the rows of the answers file, each matched to its photo and its concept."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from itertools import chain

from visualgebra.labels.entries import is_statement, one_object, split_object
from visualgebra.labels.readers.answers import Answer, first_names
from visualgebra.language.names import normalize_name
from visualgebra.language.nouns import NOUNS, concept_key
from visualgebra.workspace.meanings import Meanings
from visualgebra.workspace.snapshot import Snapshot

ByPhoto = dict[str, Answer]


class CurrentAnswers:
    """The latest answer about each photo and concept. It is immutable: `after` returns a new one.

    `by_concept` has the answers that count, by concept and then by the photo's present id. `lost` has those whose
    photo is not in the index. A concept's dictionary is the same object for as long as its answers do not change.
    An answer does not count while later ones about its photo contradict it.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.meanings = snapshot, Meanings(snapshot)
        self.by_concept: dict[str, ByPhoto] = {}
        self.lost: dict[str, ByPhoto] = {}
        self._rows: Sequence[Answer] = ()
        self._latest: dict[str, ByPhoto] = {}  # also those that were taken back or overruled
        self._names: dict[str, str] = {}  # of each concept, by its key
        self._overruled: dict[str, frozenset[str]] = {}  # the names of concepts, by photo
        self.recorded: dict[str, str] = {}  # the content that each id had in the last row about it

    def name_of(self, concept: str) -> str:
        """Return the one name under which the answers about a concept are kept, however it is spelled."""
        key, name = self._key_and_name(concept)
        return self._names.get(key, name)

    def _key_and_name(self, concept: str) -> tuple[str, str]:
        vocabulary = self.snapshot.base.vocabulary
        thing, box = split_object(concept)
        if box is not None:
            key, name = self._key_and_name(thing)
            return one_object(key, box), one_object(self._names.get(key, name), box)
        if is_statement(concept):
            return normalize_name(concept), concept
        if len(terms := vocabulary.find(concept)) == 1:
            return normalize_name(terms[0].qualified), terms[0].qualified
        if vocabulary.is_label(key := concept_key(concept)):  # `oranges`, beside a label for the colour
            return normalize_name(concept), concept
        return key, key if key in NOUNS else concept

    def latest(self, image: str, concept: str) -> Answer | None:
        """Return the last row about an image and a concept, whether or not it counts."""
        return self._latest.get(self.name_of(self.meanings.without_paths(concept, image)), {}).get(image)

    def standing(self, image: str, concept: str) -> Answer | None:
        """Return the answer about an image and a concept, if one counts."""
        return self.of_concept(self.meanings.without_paths(concept, image)).get(image)

    def overruled(self, concept: str) -> list[Answer]:
        """Return the answers about a concept that later ones contradict."""
        own = self._names_about(concept)
        return [self._latest[name][image] for image, names in self._overruled.items() for name in own if name in names]

    def of_concept(self, concept: str) -> ByPhoto:
        """Return the answers that count for a concept, by id."""
        return self.by_concept.get(self.name_of(concept), {})

    def _names_about(self, concept: str) -> list[str]:
        """Return the name of a concept or a phrase, and those of the answers for its single objects."""
        name = self.name_of(concept)
        return [name, *(each for each in self._latest if each != name and split_object(each)[0] == name)]

    def all_about(self, concept: str) -> tuple[list[Answer], list[Answer]]:
        """Return the answers about a concept and its single objects: those that count, and those with no photo."""
        names = self._names_about(concept)
        here, lost = (
            [each for name in names for each in by.get(name, {}).values()] for by in (self.by_concept, self.lost)
        )
        return here, lost

    def first_name(self, concept: str) -> str:
        """Return the word that a concept started as if it has been renamed, and else an empty text."""
        return next(iter(first_names(chain(*self.all_about(concept))).values()), "")

    def __iter__(self) -> Iterator[Answer]:
        """Go through the answers that count, each with the present id of its photo and the one name of its concept."""
        return chain.from_iterable(by_photo.values() for by_photo in self.by_concept.values())

    def after(self, rows: Sequence[Answer]) -> CurrentAnswers:
        """Return the answers that these rows leave. If they continue the last rows, only the new ones are read."""
        count = len(self._rows)
        if count and not (len(rows) >= count and rows[count - 1] is self._rows[-1]):
            return CurrentAnswers(self.snapshot).after(rows)
        if len(rows) == count:
            return self
        new = copy.copy(self)
        new.by_concept, new.lost = dict(self.by_concept), dict(self.lost)
        new._latest, new._names = dict(self._latest), dict(self._names)
        new._rows, new._overruled, new.recorded = rows, dict(self._overruled), dict(self.recorded)
        new._take(rows[count:])
        return new

    def _take(self, rows: Sequence[Answer]) -> None:
        contents, names, images = self.snapshot.contents, dict[str, str](), set[str]()
        changed: dict[str, None] = {}
        for row in rows:
            self.recorded[row.image] = row.content
            said = self.meanings.with_examples(self.meanings.without_paths(row.concept, row.image), self._id_now)
            if said not in names:
                self._names.setdefault(*self._key_and_name(split_object(said)[0]))
                names[said] = self._names.setdefault(*self._key_and_name(said))
            if (name := names[said]) not in changed:
                self._latest[name], self.lost[name] = dict(self._latest.get(name, {})), dict(self.lost.get(name, {}))
                changed[name] = None
            found = [contents.index.ids[each] for each in contents.find(row.image, row.content)]
            images.update(found)
            for image in found:
                self._latest[name][image] = row._replace(image=image, concept=name)
            if not found and row.value is None:
                self.lost[name].pop(row.content or row.image, None)
            elif not found:
                self.lost[name][row.content or row.image] = row._replace(concept=name)
        for name in {*changed, *self._overrule(images)}:
            self.by_concept[name] = {
                image: answer
                for image, answer in self._latest[name].items()
                if answer.value is not None and name not in self._overruled.get(image, ())
            }
        self.by_concept = {name: self.by_concept[name] for name in self._latest if self.by_concept.get(name)}

    def _id_now(self, image: str) -> str:
        """Return the present id of the photo that had this one."""
        contents = self.snapshot.contents
        ids = [contents.index.ids[row] for row in contents.find(image, self.recorded.get(image, ""))]
        return image if image in ids or not ids else ids[0]

    def _overrule(self, images: set[str]) -> set[str]:
        """Find the contradictions among the answers about some photos. Return the concepts for which that is news."""
        related, changed = [self._latest[name] for name in self.meanings.related(self._latest)], set[str]()
        for image in images if related else ():
            answers = [each[image] for each in related if image in each and each[image].value is not None]
            overruled = self.meanings.overruled(answers)
            changed |= overruled ^ self._overruled.pop(image, frozenset())
            if overruled:
                self._overruled[image] = overruled
        return changed

    @property
    def notes(self) -> list[str]:
        """A note that counts the answers with no photo, if there are any."""
        lost = [answer for by_photo in self.lost.values() for answer in by_photo.values()]
        if not lost or not self.snapshot.is_whole:
            return []
        if len(lost) == 1:
            return [f"1 answer is about a photo that is not here ({lost[0].image}). It is kept, and is not used"]
        return [
            f"{len(lost):,} answers are about photos that are not here, such as {lost[0].image}. "
            "They are kept, and are not used"
        ]
