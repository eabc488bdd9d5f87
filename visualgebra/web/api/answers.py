"""All the answers, by concept: listing them, removing them and moving them to another name."""

from typing import Annotated

from pydantic import Field

from visualgebra.common.terminal import printable
from visualgebra.language.names import quote
from visualgebra.web.api.fields import ConceptName, Name, Position, Reply
from visualgebra.web.api.queries import concept_named
from visualgebra.web.api.teaching import usable_name
from visualgebra.web.pictures import named_in
from visualgebra.web.workbench import Workbench


def answered(bench: Workbench) -> Reply:
    """List the concepts that have answers, with how many say yes, say no, and have no photo."""
    current, vocabulary, concepts = bench.current_answers, bench.snapshot.base.vocabulary, []
    for name in {*current.by_concept, *current.lost}:
        here, lost = current.by_concept.get(name, {}), len(current.lost.get(name, {}))
        yes, concept = sum(bool(each.value) for each in here.values()), concept_named(name, vocabulary)
        query = concept["label"] if concept["statement"] else quote(concept["label"])
        if here or lost:
            concepts.append(concept | {"query": query, "yes": yes, "no": len(here) - yes, "lost": lost})
    return {"concepts": sorted(concepts, key=lambda each: (each["statement"], each["label"].casefold()))}


def answers_about(
    bench: Workbench, concept: ConceptName, start: Position, count: Annotated[int, Field(ge=0, le=500)]
) -> Reply:
    """List a concept's answers, the latest first. Those with no photo come last, and have a `row` and no `key`."""
    current = bench.current_answers
    here = sorted(current.of_concept(concept).values(), key=lambda each: (each.time, each.line), reverse=True)
    answers = [*here, *current.lost.get(current.name_of(concept), {}).values()]
    items = [
        (
            named_in(current.snapshot, each.image)
            if at < len(here)
            else {"name": printable(each.image), "row": each.line}
        )
        | {"answers": {concept: each.value}}
        for at, each in enumerate(answers[start : start + count], start)
    ]
    return {"items": items, "total": len(answers)}


def remove_answers(bench: Workbench, concept: ConceptName, row: int | None = None) -> Reply:
    """Take back all the answers about a concept, or only the one in a `row`."""
    return {"removed": bench.answers.remove(bench.snapshot, concept, row)}


def rename_concept(bench: Workbench, concept: ConceptName, name: Name) -> Reply:
    """Move a concept's answers to another name, and say which saved queries still have the old one."""
    snapshot = bench.snapshot
    vocabulary = snapshot.base.vocabulary
    new, old = concept_named(usable_name(bench, name, vocabulary), vocabulary), concept_named(concept, vocabulary)
    moved = bench.answers.rename(snapshot, concept, new["name"])
    users = [each.name for each in bench.named.saved(vocabulary) if old["label"].lower() in each.query.lower()]
    return {"name": bench.current_answers.name_of(new["name"]), "moved": moved, "used_by": users}
