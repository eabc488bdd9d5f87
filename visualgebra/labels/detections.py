"""Detections: a detector's boxes, each real with the probability of its score."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from visualgebra.english.reading import Readable
from visualgebra.errors import DataError, QueryError, warn
from visualgebra.index.matching import match_ids
from visualgebra.labels.boxes import Boxes
from visualgebra.labels.detected_scene import DetectedWords
from visualgebra.labels.possible_worlds import PossibleWorlds
from visualgebra.labels.readers import detected
from visualgebra.labels.readers.detected import Classes, Images
from visualgebra.labels.scene import SIZES
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import TRUE

if TYPE_CHECKING:
    import pandas as pd

    from visualgebra.index.index import Index

_MATCHED: WeakKeyDictionary[Detections, WeakKeyDictionary[Index, Boxes]] = WeakKeyDictionary()


class Detections:
    """A detector's boxes. Each is real with the probability of its score, apart from the others.

    ids: the images, in order, with those that have no box.
    boxes: the `rows`, `corners`, `classes` and `scores` of the boxes, in the order of their images.
    notes: what was guessed or left out in reading.

    >>> import pandas
    >>> box = {"xmin": 0.1, "ymin": 0.1, "xmax": 0.5, "ymax": 0.5}
    >>> Detections.from_frame(pandas.DataFrame({"image": "a.jpg", "class": "dog", "score": [0.9, 0.5], **box}))
    Detections(1 images, 2 boxes, 1 classes)
    """

    def __init__(self, ids: list[str], boxes: Boxes, notes: Sequence[str] = ()) -> None:
        self.ids, self.boxes, self.notes = ids, _by_image(boxes), list(notes)

    @classmethod
    def read(
        cls,
        path: str | Path,
        *,
        images: Images = None,
        classes: Classes = None,
        encoding: str | None = None,
        separator: str | None = None,
    ) -> Detections:
        """Read a detector's output, and return its detections.

        path: COCO with scores, a COCO results list, a YOLO folder with confidences, or a table with a row for each box.
        images: all that the detector saw, so that one with no box has no object. It is their folder, a COCO file that
            lists them, their ids, or a mapping from those to width and height. Sizes that the file lacks come from it.
        classes: the names of classes that the file gives by number, as a list or a mapping.
        encoding, separator: of a text file. By default they are guessed.

        >>> _ = Path("found.csv").write_text("image,class,score,x1,y1,x2,y2\\na.jpg,0,0.9,0,0,4,4")
        >>> found = Detections.read("found.csv", images={"a.jpg": (8, 8), "b.jpg": (8, 8)}, classes=["dog", "cat"])
        >>> found.ids, found.classes, found.boxes.corners.tolist()
        (['a.jpg', 'b.jpg'], ['dog', 'cat'], [[0.0, 0.0, 0.5, 0.5]])
        """
        return cls(*detected.from_file(Path(path), images, classes, encoding, separator))

    @classmethod
    def from_frame(cls, frame: Any, *, images: Images = None, classes: Classes = None) -> Detections:
        """Return the detections in a data frame of pandas, Polars, Arrow, DuckDB or Spark.

        frame: a row for each box, with its image, class, score and place. A row with only an image lists that image.
        images, classes: as for `read`.

        >>> import pandas
        >>> frame = pandas.DataFrame({"image": ["a.jpg"], "label": "dog", "score": 0.9, "xyxy": [[0, 0, 0.5, 1]]})
        >>> Detections.from_frame(frame).boxes.areas.tolist()
        [0.5]
        """
        return cls(*detected.from_frame(frame, images, classes))

    @classmethod
    def from_supervision(
        cls, records: Mapping[str, Any], *, images: Images = None, classes: Classes = None
    ) -> Detections:
        """Return the detections in supervision's records, which it makes from the output of most detectors.

        records: for each image's id, its `supervision.Detections`, or anything with the fields `xyxy`, `confidence`,
            and `class_id` or `data["class_name"]`.
        images, classes: as for `read`. The boxes are in pixels, so all but counting needs the images' folder or sizes.

        >>> from types import SimpleNamespace
        >>> record = SimpleNamespace(xyxy=[[0, 0, 4, 4]], confidence=[0.9], class_id=[0])
        >>> Detections.from_supervision({"a.jpg": record}, images={"a.jpg": (8, 8)}, classes=["dog"])
        Detections(1 images, 1 boxes, 1 classes)
        """
        return cls(*detected.from_supervision(records, images, classes))

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Detections({len(self):,} images, {len(self.boxes):,} boxes, {len(self.classes):,} classes)"

    @property
    def classes(self) -> list[str]:
        """The names of the classes that the detector knows."""
        return self.boxes.names

    @property
    def vocabulary(self) -> Vocabulary:
        """What a query may name: the classes, and the boxes' flags."""
        return self._words.vocabulary

    @cached_property
    def _words(self) -> DetectedWords:
        return DetectedWords(self.boxes)

    @cached_property
    def _id_column(self) -> pd.Index:
        import pandas as pd

        return pd.Index(self.ids, dtype=object, name="id")

    def added_to(self, vocabulary: Vocabulary) -> tuple[Vocabulary, DetectedWords]:
        """Return a model's `vocabulary` with the classes and flags that it lacks, and what answers its concepts."""
        own = self.vocabulary
        kept = [term for term in vocabulary.terms if not (term.problem and own.find(term.words))]
        known = {term for each in kept for term in own.find(each.words)}
        added = [term for term in own.terms if term not in known and not (vocabulary.regions and term.name in SIZES)]
        extended = vocabulary.with_terms([*kept, *added])
        spellings = {key: term.words for key, term in extended.by_key.items()} | vocabulary.answered_words
        return extended, DetectedWords(self.boxes, spellings)

    def probability(self, query: Readable) -> pd.Series:
        """Return, by id, the probability that a query holds of each image. It needs no index and no backbone.

        query: text or an expression, of the detector's classes, their counts, sides and conditions.

        >>> import pandas
        >>> box = {"xmin": [0.1, 0.6], "ymin": 0.1, "xmax": [0.4, 0.9], "ymax": 0.5}
        >>> frame = pandas.DataFrame({"image": "a.jpg", "class": "dog", "score": [0.75, 0.5], **box})
        >>> Detections.from_frame(frame).probability("count(dog) = 1 AND dog[x > 0.5]").to_dict()
        {'a.jpg': 0.125}
        """
        import pandas as pd

        bound = self.vocabulary.bind(query)
        for atom in bound.atoms():
            if (word := self._words.unanswered(atom)) is not None:
                raise QueryError(f"detections alone cannot answer {word!r}: search an index with detections=")
        chances = PossibleWorlds(self.boxes, self._words, self.ids).remains(bound).get(TRUE, np.zeros(len(self)))
        return pd.Series(chances.clip(0, 1), self._id_column, name="probability")

    def boxes_in(self, index: Index) -> Boxes:
        """Return the boxes with the rows of an index. An image that the detections do not name has no object.

        index: the images that are searched.
        """
        by_index = _MATCHED.setdefault(self, WeakKeyDictionary())
        if index not in by_index:
            by_index[index] = self._matched(index)
        return by_index[index]

    def _matched(self, index: Index) -> Boxes:
        rows = match_ids(self.ids, index.ids)
        if len(rows) and (rows < 0).all():
            raise DataError(
                f"no detection matches an image: the detections have ids like {self.ids[0]!r}, and the images ids like "
                f"{next(iter(index.ids), None)!r}"
            )
        self._require_unmoved(rows, index.ids)
        if (matched := np.count_nonzero(rows >= 0)) < len(rows) and matched < len(index.ids):
            warn(detected.about_strays("the detections", self.ids, rows))
        return _by_image(replace(self.boxes.moved(rows, len(index.ids)), searched=np.ones(len(index.ids), bool)))

    def _require_unmoved(self, rows: np.ndarray, ids: Sequence[str]) -> None:
        """Refuse boxes whose photos seem to lie in another folder now, where they would pass as having no object."""
        if (rows >= 0).all():
            return
        boxed = np.unique(self.boxes.rows)
        lost = {PurePath(self.ids[at]).name: self.ids[at] for at in boxed[rows[boxed] < 0].tolist()}
        namesakes = np.array([row for row, image in enumerate(ids) if PurePath(image).name in lost], np.int64)
        bare = namesakes[~np.isin(namesakes, rows[boxed])]
        folders = {PurePath(ids[row]).parent for row in rows[boxed].tolist() if row >= 0}
        if 2 * len(bare) <= len(namesakes):  # the folders use the same names, so only one with no box is in doubt
            bare = bare[[PurePath(ids[row]).parent not in folders for row in bare.tolist()]]
        if len(bare):
            raise DataError(
                f"the detections have boxes for {lost[PurePath(ids[bare[0]]).name]!r}, which is not here, and none for "
                f"{ids[bare[0]]!r}. If photos were moved, move them back or correct the detections' ids. "
                "If they are other photos, take those boxes out"
            )


def _by_image(boxes: Boxes) -> Boxes:
    is_sorted = (boxes.rows[1:] >= boxes.rows[:-1]).all()
    return boxes if is_sorted else boxes.take(np.argsort(boxes.rows, kind="stable"))
