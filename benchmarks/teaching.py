"""What answers are worth, by simulated users who only cross out, who only tick, who do both, and who follow Teach.

The photos of truth.json, which no shipped weight has seen, are cut in two. A user searches one half and answers about
it, and the model is scored on the other; then the halves change places. `--validate` does the same on labels.json,
where settings are chosen. The shipped nouns know those photos, so it leaves them out. The kind `concepts` teaches a
new concept under three names, and `objects` answers for single boxes.
`answering.py` measures how soon an answer shows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, product
from pathlib import Path

import numpy as np
import pandas as pd
from common import arguments, photo_index, say, table
from sklearn.metrics import f1_score

from visualgebra import Algebra, Concept, Expression, Index, Labels
from visualgebra.common.metrics import average_precision
from visualgebra.common.objects import areas, ious
from visualgebra.labels.entries import one_object
from visualgebra.labels.readers.answers import Answer
from visualgebra.labels.statements import answer_name, answered_query, labels_of_answers
from visualgebra.language.counts import Quantity
from visualgebra.web.api.teaching import QUESTIONS
from visualgebra.workspace.new_concept import NewConcept

CHECKPOINTS = (0, 1, 5, 10, 30)  # numbers of answers
CROSSES = 5
FIRST_PAGE = 24  # the photos that a user sees even where fewer match
LEAST = 20  # photos that must show a noun or a phrase, for it to be scored
OUTLINED, SIDES = 0.4, ["left", "top", "right", "bottom"]  # the probability from which the app outlines an object
CONCEPT_ANSWERS, EXAMPLES = 34, 2  # in all, and of each kind to start with
CONCEPTS = {  # two kinds of object, with a misleading name and a fitting one
    ("cat", "dog"): ("keepers", "pets"),
    ("bus", "train"): ("car", "public transport"),
    ("sheep", "cow"): ("winners", "farm animals"),
    ("bicycle", "motorcycle"): ("traffic", "bikes"),
    ("giraffe", "zebra"): ("animal", "safari"),
    ("skis", "surfboard"): ("holiday", "board sports"),
    ("pizza", "cake"): ("food", "baked goods"),
    ("airplane", "boat"): ("bird", "planes and boats"),
}

Question = tuple[str, str]  # an image's id, and a concept or a statement


@dataclass
class Part:
    """Some photos, with the truth about them in the same order."""

    index: Index
    labels: Labels

    def truth(self, query: Expression) -> np.ndarray:
        return self.labels.truth(query) == 1

    def half(self, first: int) -> "Part":
        ids = self.index.ids[first::2]
        return Part(self.index.select(ids), self.labels.select(ids))


@dataclass
class Search:
    """One query on some photos, with the answers so far and the model that has learned from them."""

    algebra: Algebra
    query: Expression
    part: Part
    answers: dict[Question, bool] = field(default_factory=dict)
    labels: Labels | None = None
    meant: dict[str, Expression] = field(default_factory=dict)  # by the names of new concepts

    def logits(self, part: Part) -> np.ndarray:
        """Return the model's own logits, in which no answer replaces a prediction."""
        return self.algebra.compile(self.query).decision_function(part.index)

    def answer(self, questions: Sequence[Question]) -> None:
        """Answer some questions truly, and refit."""
        for image, name in questions:
            truth = self.part.truth(self.meant.get(name, answered_query(name)))
            self.answers[image, name] = bool(truth[self.part.index.ids.index(image)])
        given = [Answer(0, image, name, value) for (image, name), value in self.answers.items()]
        self.labels = labels_of_answers(given, "answers")
        self.algebra = self.algebra.update(self.part.index, self.labels, {name for _, name in questions})

    def about_query(self, flags: np.ndarray) -> list[Question]:
        """Return the open questions on the whole query for the flagged photos, in a fixed random order."""
        name, order = answer_name(self.query), np.random.default_rng(0).permutation(len(flags))
        questions = [(self.part.index.ids[row], name) for row in order if flags[row]]
        return [question for question in questions if question not in self.answers]


def crosses(search: Search) -> list[Question]:
    return search.about_query((search.logits(search.part) > 0) & ~search.part.truth(search.query))


def ticks(search: Search) -> list[Question]:
    logits = search.logits(search.part)
    shown = (logits > 0) | (logits >= np.sort(logits)[-FIRST_PAGE])
    return search.about_query(shown & search.part.truth(search.query))


def both(search: Search) -> list[Question]:
    """Tick one right match for each wrong one that is crossed out, which is no fair sample either."""
    right = search.about_query((search.logits(search.part) > 0) & search.part.truth(search.query))
    return list(chain.from_iterable(zip(crosses(search), right, strict=False)))


def teach(search: Search) -> list[Question]:
    wanted = search.algebra.suggest(search.part.index, search.query, labels=search.labels, k=QUESTIONS)
    return list(zip(wanted["id"], wanted["concept"], strict=True))


User = Callable[[Search], list[Question]]
USERS: dict[str, User] = {"crosses": crosses, "ticks": ticks, "both": both, "Teach": teach}


def checkpoints(search: Search, user: User) -> Iterator[Search]:
    """Yield the search at each checkpoint. A user who finds nothing more to answer stops early."""
    for count in CHECKPOINTS:
        while (left := count - len(search.answers)) and (questions := user(search)[: min(left, QUESTIONS)]):
            search.answer(questions)
        yield search


def held_out(start: Algebra, query: Expression, halves: Sequence[Part], user: User) -> np.ndarray:
    """Return the AP and the F1 at 0.5 on the photos that were not searched, at each checkpoint, in percent."""
    logits = [
        np.array([search.logits(other) for search in checkpoints(Search(start, query, searched), user)])
        for other, searched in (halves, halves[::-1])
    ]
    truths = [half.truth(query) for half in halves]
    # Each half has a model of its own, so their rankings are not mixed.
    pairs = [(truth, each) for truth, each in zip(truths, logits, strict=True) if truth.any()]
    precisions = [[average_precision(truth, scores) for scores in each] for truth, each in pairs]
    matches, truth = np.hstack(logits) > 0, np.hstack(truths)
    return 100 * np.stack([np.mean(precisions, 0), 2 * (matches & truth).sum(1) / (matches.sum(1) + truth.sum())])


def report_curves(title: str, start: Algebra, queries: Sequence[Expression], whole: Part, users: Sequence[str]) -> None:
    halves, rows = [whole.half(first) for first in (0, 1)], []
    for name in users:
        say(title, name)
        found = np.array([held_out(start, query, halves, USERS[name]) for query in queries])
        for measure, values in zip(("AP", "F1"), found.transpose(1, 0, 2), strict=True):
            gains = (values - values[:, :1]).T[1:]
            changes = [f"{each.mean():+.2f} ± {each.std(ddof=1) / len(each) ** 0.5:.2f}" for each in gains]
            rows.append([name, measure, f"{values[:, 0].mean():.1f}", *changes])
    title += f" ({len(queries)}): the mean, and its change after so many answers, ± the standard error over searches"
    table(title, ["user", "", *map(str, CHECKPOINTS)], rows)


def report_crosses(title: str, start: Algebra, queries: Sequence[Expression], whole: Part) -> None:
    """Cross out five wrong matches in each search that has so many, and count what remains of the other matches."""
    counts = []
    for query in queries:
        search, truth = Search(start, query, whole), whole.truth(query)
        before, crossed = search.logits(whole) > 0, crosses(search)[:CROSSES]
        if len(crossed) == CROSSES:
            search.answer(crossed)
            before[whole.index.rows([image for image, _ in crossed])] = False
            after = before & (search.logits(whole) > 0)
            counts.append([(flags & kind).sum() for kind in (truth, ~truth) for flags in (before, after)])
    if counts:
        right, right_after, wrong, wrong_after = np.sum(counts, 0)
        rows = [["right", right, f"{right_after / right:.1%}"], ["wrong", wrong, f"{wrong_after / max(wrong, 1):.1%}"]]
        table(f"{title} ({len(counts)}): after {CROSSES} crosses", ["other matches", "before", "remain"], rows)


def taught_concept(start: Algebra, name: str, kinds: Sequence[str], part: Part) -> tuple[Search, bool]:
    """Teach a new concept as the app does. Also return whether the app then calls it good enough.

    The user finds the first examples of each kind by searching for it.
    """
    query, ids = start.vocabulary.bind(" OR ".join(kinds)), part.index.ids
    search, truth = Search(start, Concept(name), part), part.truth(query)
    search.meant[name] = query
    for kind in kinds:
        found = np.argsort(-start.compile(kind).decision_function(part.index))
        search.answer([(ids[row], name) for row in found[truth[found]][:EXAMPLES]])
    while True:
        examples = {ids.index(image): value for (image, _), value in search.answers.items()}
        concept = NewConcept(start, part.index, name, examples)
        if len(examples) >= CONCEPT_ANSWERS:
            break
        first = [(ids[row], name) for row in concept.first_questions(())]
        search.answer((first or teach(search))[: CONCEPT_ANSWERS - len(examples)])
    return search, (counts := concept.held_out()) is not None and counts.is_good


def under_each_name(start: Algebra, kinds: Sequence[str], names: Sequence[str], part: Part, other: Part) -> np.ndarray:
    """Return for each name: the F1 on other photos, the app's verdict, and that of the first name once renamed."""
    taught, truth, found = (
        [taught_concept(start, name, kinds, part) for name in names],
        other.labels.truth(" OR ".join(kinds)) == 1,
        [],
    )
    for name, (search, is_good) in zip(names, taught, strict=True):
        moved = [
            Answer(0, image, name, value, started_as=names[0]) for (image, _), value in taught[0][0].answers.items()
        ]
        renamed = Search(start.update(part.index, labels_of_answers(moved, "answers"), name), search.query, part)
        own, same = (each.logits(other) > 0 for each in (search, renamed))
        found.append([100 * f1_score(truth, own), is_good, 100 * f1_score(truth, same)])
    return np.array(found)


def report_concepts(title: str, start: Algebra, whole: Part, most: int) -> None:
    halves, found = [whole.half(first) for first in (0, 1)], []
    for kinds, names in list(CONCEPTS.items())[:most]:
        say(title, *kinds)
        found.append([under_each_name(start, kinds, ("zorp", *names), *side) for side in (halves, halves[::-1])])
    f1, is_good, renamed = np.moveaxis(found, -1, 0)
    rows = [
        [" or ".join(kinds), *(f"{name}: {value:.0f}" for name, value in zip(("zorp", *names), values, strict=True))]
        for (kinds, names), values in zip(CONCEPTS.items(), f1.mean(1), strict=False)
    ]
    rows.append(["mean", *(f"{value:.1f}" for value in f1.mean((0, 1)))])
    rows.append(["mean, of zorp renamed to it", *(f"{value:.1f}" for value in renamed.mean((0, 1)))])
    table(f"{title}: F1 after {CONCEPT_ANSWERS} answers", ["concept", "nonsense", "misleading", "fitting"], rows)
    verdicts = {"good enough": f1[is_good == 1], "keep going": f1[is_good == 0]}
    rows = [[name, len(each), f"{each.mean():.1f}", (each < 70).sum()] for name, each in verdicts.items() if len(each)]
    table("What the app said by then", ["", "runs", "mean F1", "runs under 70"], rows)


def outlined(search: Search, part: Part) -> pd.DataFrame:
    """Return a noun's objects, best first. One `is_right` if it is the first to overlap a true box by half."""
    found = search.algebra.compile(search.query).objects(part.index, min_probability=0.05)
    found, boxes = found.sort_values("probability", ascending=False), part.labels.boxes
    true, row_of = part.labels.box_truth(search.query.name) == 1, {name: at for at, name in enumerate(part.labels.ids)}
    overlaps = np.nan_to_num(ious(found[SIDES].to_numpy(), boxes.corners[true]))
    overlaps *= found["id"].map(row_of).to_numpy()[:, None] == boxes.rows[true]
    found["overlap"] = overlaps.max(1, initial=0)
    on_box = pd.Series(np.where(found["overlap"] > 0.5, overlaps.argmax(1), -1))
    return found.assign(is_right=((on_box >= 0) & ~on_box.duplicated()).to_numpy())


def object_scores(search: Search, part: Part) -> list[float]:
    """Return the F1 of the outlined boxes, and the APs of the noun and of two or more."""
    found, queries = outlined(search, part), (search.query, Quantity(search.query, ">=", 2))
    shown, true = found["is_right"][found["probability"] >= OUTLINED], part.labels.box_truth(search.query.name) == 1
    scores = (search.algebra.compile(query).decision_function(part.index) for query in queries)
    return [2 * shown.sum() / (len(shown) + true.sum()), *map(average_precision, map(part.truth, queries), scores)]


def report_objects(title: str, start: Algebra, nouns: Sequence[Expression], whole: Part) -> None:
    """Deny outlined boxes that lie on no such object, and then also draw a box round as many that were missed."""
    searched, other, rng, rows = whole.half(0), whole.half(1), np.random.default_rng(0), {}
    for noun in nouns:
        found, boxes = outlined(Search(start, noun, searched), searched), searched.labels.boxes
        shown = found[found["probability"] >= OUTLINED]
        wrong = [(each.id, each[3:7], False) for each in shown[shown["overlap"] < 0.2].itertuples(index=False)]
        missed = [
            (image, tuple(box), True)
            for at in np.flatnonzero((searched.labels.box_truth(noun.name) == 1) & boxes.measured)
            if (image := searched.labels.ids[boxes.rows[at]]) in set(shown["id"])
            and areas(box := boxes.corners[at]) > 0.02
            if not (ious(box[None], shown[SIDES][shown["id"] == image].to_numpy()) > 0.2).any()
        ]
        wrong, missed = ([each[at] for at in rng.permutation(len(each))[:CROSSES]] for each in (wrong, missed))
        for user, given in (("no answers", []), ("noes", wrong), ("noes and drawn boxes", wrong + missed)):
            answers = [Answer(0, image, one_object(noun.name, box), value) for image, box, value in given]
            labels = labels_of_answers(answers, "answers")
            search = Search(start.update(searched.index, labels, noun.name) if given else start, noun, searched)
            now = outlined(search, searched).query(f"probability >= {OUTLINED}")
            followed = [
                (ious(np.array([box]), now[SIDES][now["id"] == image].to_numpy()) > (0.2 if value else 0.9)).any()
                == value
                for image, box, value in given
            ]
            rows.setdefault(user, []).append([*object_scores(search, other), len(given), sum(followed)])
    header = ["user", "F1 of boxes", "AP of the noun", "AP of two or more", "answers", "that its boxes follow"]
    cells = [
        [user, *(f"{100 * each:.1f}" for each in np.nanmean(own, 0)[:3]), *np.sum(own, 0)[3:].astype(int)]
        for user, own in rows.items()
    ]
    table(f"{title} ({len(nouns)}): on the other half, after up to {CROSSES} answers of each kind", header, cells)


def common_enough(texts: Sequence[str], labels: Labels) -> list[str]:
    return [text for text in texts if np.nansum(labels.truth(text)) >= LEAST]


def subjects(name: str, folder: Path, labels: Labels) -> list[str]:
    """Return the texts of one kind of search."""
    terms = labels.vocabulary.terms
    if name == "queries":
        return (folder / "queries.txt").read_text(encoding="utf-8").splitlines()
    if name == "phrases":
        attributes, objects = ([term.words for term in terms if term.role == role] for role in ("attribute", "object"))
        return common_enough([f'("{first}") "{second}"' for first in attributes for second in objects], labels)
    nouns = common_enough([f'"{term.words}"' for term in terms], labels)
    if name in ("nouns", "objects"):
        return nouns
    forms = ("count({}) >= 2", "close-up {}", "{} left of person")
    return common_enough([form.format(noun) for form in forms for noun in nouns if noun != '"person"'], labels)


KINDS = dict.fromkeys(("nouns", "queries", "operators", "concepts", "objects"), "scenes") | {"phrases": "mosaics"}
STARTS = {"shipped": True, "words": False}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--indexes", type=Path, help="a folder that keeps the indexes (default: the cache)")
    parser.add_argument("--most", type=int, default=40, help="how many searches of each kind, spread evenly")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--starts", nargs="+", choices=STARTS, default=list(STARTS))
    parser.add_argument("--users", nargs="*", choices=USERS, default=list(USERS))
    parser.add_argument("--validate", action="store_true")
    options = parser.parse_args()
    for kind, name in product(options.kinds, ["words"] if options.validate else options.starts):
        folder = options.data / KINDS[kind]
        index = photo_index(folder, "siglip2", options.indexes)
        labels = Labels.read(folder / ("labels.json" if options.validate else "truth.json")).align(index.ids)[0]
        whole = Part(index.select(labels.ids), labels)
        start = Algebra(composer=None, pretrained=STARTS[name]).fit(whole.index)
        if kind == "concepts":
            report_concepts(f"new concepts, from {name}", start, whole, 1 if options.quick else options.most)
            continue
        queries = [start.vocabulary.bind(text) for text in subjects(kind, folder, labels)]
        count = min(len(queries), 3 if options.quick else options.most)
        chosen, title = [queries[at * len(queries) // count] for at in range(count)], f"{kind}, from {name}"
        if kind == "objects":
            report_objects(title, start, chosen, whole)
            continue
        report_crosses(title, start, chosen if options.quick else queries, whole)
        report_curves(title, start, chosen, whole, options.users)


if __name__ == "__main__":
    main()
