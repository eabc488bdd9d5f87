"""What a task's queries need, worked out before any image is embedded."""

from contextlib import suppress
from typing import NamedTuple

from visualgebra.errors import QueryError
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import Query, as_expression
from visualgebra.logic.rules import read_rules
from visualgebra.workspace.options import Workload


class Needs(NamedTuple):
    """The most that any atom needs, as `Atom.needs` names it, and a word that no label names, if there is one."""

    most: str = "model"
    new_word: str | None = None


def needs_of(task: Workload, vocabulary: Vocabulary) -> Needs:
    """Return what a task's queries need. A mistake in one is left for `Workspace.check` to name."""
    queries: list[Query] = list(task.queries)
    if task.rules is not None:
        with suppress(QueryError):
            queries += [rule.checked for rule in read_rules(task.rules, as_expression, vocabulary).values()]
    needs = set()
    for query in queries:
        try:
            needs |= {atom.needs for atom in vocabulary.bind(query).atoms()}
        except QueryError as error:
            needs.add("model")
            # A slip in a label's name should be an error at once, and not cost an hour of embedding.
            if error.name and not vocabulary.is_misspelt(error.name):
                return Needs("model", error.name)
    if not task.only_those or not needs or "model" in needs:
        return Needs()
    return Needs("embeddings" if "embeddings" in needs else "facts")
