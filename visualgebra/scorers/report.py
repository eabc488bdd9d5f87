"""What a fit understood, in words."""

from __future__ import annotations

from visualgebra.labels.vocabulary import MIN_EXAMPLES, Term
from visualgebra.scorers.model import Model
from visualgebra.scorers.training_data import MAX_IMAGES


def fit_report(model: Model) -> str:
    """Return a few lines on what a fit understood. Each concept has its positives, out of its labelled images."""
    found = model.report
    if "given" in found:
        return f"no labels: the classifiers were trained elsewhere ({', '.join(term.name for term in model.terms)})"
    if "rows" not in found:
        return "no labels: every concept comes from its words"
    lines = [*found.get("notes", ()), f"{found['matched']:,} of {found['rows']:,} labelled ids match an image"]
    if found.get("unmatched"):
        lines[-1] += f"; no image for {', '.join(map(repr, found['unmatched']))}"
        if found["rows"] - found["matched"] > len(found["unmatched"]):
            lines[-1] += ", …"
    if found["images"] < found["matched"]:
        lines.append(f"{found['images']:,} of them were used: the rest are blank, or past the limit of {MAX_IMAGES:,}")
    columns: dict[str, list[Term]] = {}
    for term in model.learned.values():
        columns.setdefault(str(term.column) if term.value else "yes/no", []).append(term)
    for column, terms in columns.items():
        kinds = [terms[0].role] if terms[0].value and terms[0].role else []
        if terms[0].single_valued:
            kinds.append("single-valued")
        counts = ", ".join(f"{term.words} {term.positives:,}/{term.positives + term.negatives:,}" for term in terms)
        lines.append(f"{column} ({', '.join(kinds)}): {counts}" if kinds else f"{column}: {counts}")
    if rare := [
        f"{term.name} {term.positives}/{term.positives + term.negatives:,}" for term in model.terms if term.problem
    ]:
        lines.append(f"too few examples to learn (each needs {MIN_EXAMPLES} positive and negative): {', '.join(rare)}")
    if model.encoder.hidden:
        lines.append("the concepts share a hidden layer (an adapter), which did better on held-out images")
    return "\n".join(lines)
