"""All the answers, by concept: listing them, removing them, moving them to another name, and undoing that."""

from contextlib import suppress
from datetime import datetime

from pydantic import AwareDatetime

from visualgebra.common.terminal import printable
from visualgebra.errors import QueryError
from visualgebra.labels.entries import split_object
from visualgebra.labels.readers.answers import NEVER, Answer
from visualgebra.language.names import quote
from visualgebra.web.api import queries
from visualgebra.web.api.fields import ConceptName, Name, Reply
from visualgebra.web.api.queries import concept_named, examples_in
from visualgebra.web.api.teaching import usable_name
from visualgebra.web.pictures import named_in
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.answer_book import AnswerEdit


def _when(answer: Answer) -> tuple[datetime, int]:
    return answer.time, answer.line


def answered(bench: Workbench) -> Reply:
    """List the concepts that have answers, the last answered first, with how many say yes, say no or have no photo."""
    current, vocabulary, concepts = bench.current_answers, bench.snapshot.base.vocabulary, []
    for name in {split_object(each)[0] for each in (*current.by_concept, *current.lost)}:
        here, lost = current.all_about(name)
        yes, concept = sum(bool(each.value) for each in here), concept_named(name, vocabulary)
        concept["query"] = concept["label"] if concept["statement"] else quote(concept["label"])
        concept["examples"] = examples_in(current.meanings.examples(name), current.snapshot)
        if here or lost:
            tally = {"yes": yes, "no": len(here) - yes, "lost": len(lost), "started_as": current.first_name(name)}
            concepts.append((max(map(_when, [*here, *lost])), concept | tally))
    return {"concepts": [concept for _, concept in sorted(concepts, key=lambda each: each[0], reverse=True)]}


def answers_about(bench: Workbench, concept: ConceptName) -> Reply:
    """List a concept's answers, the latest first. Those with no photo come last, and have a `row` and no `key`."""
    current = bench.current_answers

    def item(answer: Answer, photo: Reply) -> Reply:
        given = {"answers": {concept: answer.value}, "box": split_object(answer.concept)[1]}
        return photo | given | {"time": answer.time > NEVER and answer.time.isoformat()}

    here, lost = current.all_about(concept)
    items = [item(each, named_in(current.snapshot, each.image)) for each in sorted(here, key=_when, reverse=True)]
    return {"items": items + [item(each, {"name": printable(each.image), "row": each.line}) for each in lost]}


def _described(change: AnswerEdit) -> Reply:
    return {"change": change.time.isoformat(), "size": change.size, "clashes": change.clashes}


def remove_answers(
    bench: Workbench, concept: ConceptName, row: int | None = None, expected: int | None = None
) -> Reply:
    """Take back all the answers about a concept, if there are as many as `expected`, or only the one in a `row`."""
    return _described(bench.answers.remove(bench.snapshot, concept, row, expected))


def rename_concept(bench: Workbench, concept: ConceptName, name: Name) -> Reply:
    """Move a concept's answers to another name, and put that in the saved queries, whose old lines are `rewritten`."""
    snapshot = bench.snapshot
    vocabulary = snapshot.base.vocabulary
    new, old = concept_named(usable_name(bench, name, vocabulary), vocabulary), concept_named(concept, vocabulary)
    change, rewritten, stale = bench.answers.rename(snapshot, concept, new["name"]), [], []
    meanings = bench.current_answers.meanings
    for each in bench.named.saved(vocabulary):
        text = meanings.renamed(str(each.query), old["label"], new["label"], may_reword=not each.uses)
        if text != each.query:
            with suppress(QueryError):
                queries.name(bench, each.name, text, each.threshold, each.line)
                rewritten.append(queries.described(each))
                continue
        if meanings.names(str(each.query), old["label"]):
            stale.append(each.name)
    name = bench.current_answers.name_of(new["name"])
    return _described(change) | {"name": name, "rewritten": rewritten, "used_by": stale}


def undo_change(bench: Workbench, change: AwareDatetime) -> Reply:
    """Undo a removal or a renaming."""
    return {"size": bench.answers.undo(bench.snapshot, change)}
