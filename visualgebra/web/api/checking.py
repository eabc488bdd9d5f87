"""The labels that are likeliest to be wrong, as questions."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from visualgebra.web.api.fields import ConceptName, Key, Reply
from visualgebra.web.api.queries import concept_named
from visualgebra.web.pictures import named_in
from visualgebra.web.workbench import Workbench

if TYPE_CHECKING:
    from visualgebra.search.label_errors import Suspect

_AHEAD = 2  # the question to ask, and the one whose picture is fetched meanwhile


def suspects(bench: Workbench, skipped: Annotated[list[tuple[Key, ConceptName]], Field(max_length=2000)]) -> Reply:
    """List the next doubtful labels that have no answer. The first call after a load takes as long as five fits."""
    snapshot, doubtful = bench.suspects()
    assert bench.workspace.file_labels is not None
    current, vocabulary, passed = bench.answers.current(snapshot), bench.workspace.file_labels.vocabulary, set(skipped)

    def question(suspect: "Suspect", name: str) -> Reply:
        is_alternative = name != suspect.concept
        probability = suspect.alternative_probability if is_alternative else suspect.probability
        return named_in(snapshot, suspect.id) | {
            "concept": concept_named(name, vocabulary),
            "boxes": [] if is_alternative else list(suspect.boxes.values()),
            "label": suspect.clashes if is_alternative else bool(suspect.label),
            "p": probability if probability >= 0 else None,  # a concept that is too rare has NaN
            "clashes_with": (suspect.concept if is_alternative else suspect.alternative) if suspect.clashes else None,
        }

    def answer(suspect: "Suspect", name: str) -> bool | None:
        latest = current.latest(suspect.id, concept_named(name, vocabulary)["name"])
        return latest and latest.value

    questions, settled, corrected = [], 0, 0
    for suspect in doubtful:
        if (value := answer(suspect, suspect.concept)) is None:
            questions.append(question(suspect, suspect.concept))
            continue
        settled, corrected = settled + 1, corrected + (value != suspect.label)
        # To deny an image's one value, or to keep a second one, leaves the other value in doubt.
        if suspect.alternative and value == suspect.clashes and answer(suspect, suspect.alternative) is None:
            questions.append(question(suspect, suspect.alternative))
    questions = [each for each in questions if (each["key"], each["concept"]["name"]) not in passed]
    return {"questions": questions[:_AHEAD], "total": len(doubtful), "settled": settled, "corrected": corrected}
