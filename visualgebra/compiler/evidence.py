"""What answers about statements say of each variable, by the model's own probabilities of the others."""

from __future__ import annotations

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from visualgebra.compiler.inference import Inference
from visualgebra.compiler.leaves import leaf_of, whole_atom
from visualgebra.index.arrays import blocks
from visualgebra.index.index import Index
from visualgebra.language.expression import Atom, Expression, Remainder
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.part import checksum_of
from visualgebra.storage.checksums import digest

_LEAST_EVIDENCE = 0.1  # an answer that moves a variable's logit by less says nothing of it
_MOST_ATOMS = 32  # of a statement that teaches. Among more, no single one takes the blame
_KEPT_RESULTS = 64

Results = dict[nn.Module, Tensor]
_last_results: WeakKeyDictionary[Index, dict[str, Tensor]] = WeakKeyDictionary()


def evidence_of(
    model: Model, inference: Inference, variables: Sequence[Atom], index: Index
) -> tuple[np.ndarray, list[list[Expression]]]:
    """Return how far the answers move each variable's logit (variables × images, or NaN), and the queries that do.

    A concept inside a phrase, a count or a relation learns only what is certain: a no to `red car` says nothing of
    `car`. An atom of a whole query takes its share of the blame, by the model's probabilities of the others.
    """

    def predict(wanted: Sequence[Atom], rows: np.ndarray) -> Tensor:
        return stacked(model, _run(leaves_of(model, wanted), model, index, rows), wanted, rows)

    total, sources = np.zeros((len(variables), len(index)), np.float32), [list[Expression]() for _ in variables]
    for statement in inference.statements:
        own = {variable.key for variable in model.theory.variables(statement.query)}
        spoken_of = [at for at, variable in enumerate(variables) if variable.key in own]
        named = {atom.key for atom in statement.query.atoms()}
        if not spoken_of or len(named) > _MOST_ATOMS:
            continue
        subjects = [subject_of(model, variables[at])[0] for at in spoken_of]
        rows, evidence = inference.evidence(statement, subjects, index, predict)
        for at, moves in zip(spoken_of, evidence, strict=True):
            may_be_blamed = isinstance(variables[at], Remainder) or variables[at].key in named
            if (counts := np.abs(moves) > _LEAST_EVIDENCE if may_be_blamed else np.isinf(moves)).any():
                sources[at].append(statement.query)
            with np.errstate(invalid="ignore"):  # answers that contradict each other teach nothing
                total[at, rows[counts]] += moves[counts]
    return np.where(total == 0, np.nan, total), sources


def subject_of(model: Model, variable: Atom) -> tuple[Atom, Leaf]:
    """Return the module that a variable's correction is added to, after the atom whose logit that module gives."""
    if isinstance(variable, Remainder) and (whole := whole_atom(model, variable)) is not None:
        return variable.atom, whole
    return variable, model.uncorrected_leaf(variable)


def leaves_of(model: Model, variables: Sequence[Atom]) -> list[nn.Module]:
    """Return the leaves of those variables that are no facts."""
    return [leaf_of(model, variable) for variable in variables if variable.needs != "facts"]


def stacked(model: Model, results: Results, variables: Sequence[Atom], rows: np.ndarray) -> Tensor:
    """Return the logits of some variables, from the `results` of their leaves. A fact is as likely as not."""
    logits = torch.zeros(len(variables), len(rows), dtype=torch.float64)
    for at, variable in enumerate(variables):
        if variable.needs != "facts":
            logits[at] = results[leaf_of(model, variable)]
    return logits


def run_or_recall(modules: Sequence[nn.Module], model: Model, index: Index, rows: np.ndarray) -> Results:
    """Return what each module gives for some rows. Recent results are kept, as the next answer mostly needs them."""
    keys, last = {each: digest(checksum_of(each), rows) for each in modules}, _last_results.get(index, {})
    results = {each: last[key] for each, key in keys.items() if key in last}
    results |= _run([each for each in keys if each not in results], model, index, rows)
    recent = {key: results[each] for each, key in keys.items()}
    _last_results[index] = dict([*recent.items(), *last.items()][: max(_KEPT_RESULTS, len(recent))])
    return results


def _run(modules: Sequence[nn.Module], model: Model, index: Index, rows: np.ndarray) -> Results:
    parts = [Images.of(index, part, model.device).run(modules) for _, part in blocks(rows, 2048) if modules]
    return {each: torch.cat([torch.empty(0), *(part[at].cpu() for part in parts)]) for at, each in enumerate(modules)}
