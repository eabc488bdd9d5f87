"""What a fit understood, in words."""

from __future__ import annotations

from visualgebra.labels.vocabulary import MIN_EXAMPLES, Term
from visualgebra.models.model import Model
from visualgebra.training.training_set import MAX_IMAGES


def fit_report(model: Model) -> str:
    """Each concept is shown as its positives out of the images that have a label for it."""
    facts = model.report
    if "rows" not in facts:
        return "no labels: every concept comes from its words"
    lines = [*facts["notes"], f"{facts['matched']:,} of {facts['rows']:,} labelled ids match an image"]
    if facts["unmatched"]:
        lines[-1] += f"; no image for {', '.join(map(repr, facts['unmatched']))}"
        lines[-1] += ", …" * (facts["rows"] - facts["matched"] > len(facts["unmatched"]))
    if facts["images"] < facts["matched"]:
        lines.append(f"{facts['images']:,} of them were used: the rest are blank, or past the limit of {MAX_IMAGES:,}")
    columns: dict[str, list[Term]] = {}
    for term in model.layout.terms:
        columns.setdefault(str(term.column) if term.value else "yes/no", []).append(term)
    for column, terms in columns.items():
        kinds = ", ".join(filter(None, [terms[0].value and terms[0].role, "single-valued" * terms[0].single_valued]))
        counts = ", ".join(f"{term.words} {term.positives:,}/{term.positives + term.negatives:,}" for term in terms)
        lines.append(f"{column}{f' ({kinds})' * bool(kinds)}: {counts}")
    if rare := [
        f"{term.name} {term.positives}/{term.positives + term.negatives:,}" for term in model.terms if term.problem
    ]:
        lines.append(f"too few examples to learn (each needs {MIN_EXAMPLES} positive and negative): {', '.join(rare)}")
    lines.append(
        "the primitives use an adapter" if model.encoder.hidden else "the primitives are linear in the embeddings"
    )
    return "\n".join(lines)
