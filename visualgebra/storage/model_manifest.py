"""Bringing the manifest of a model from an earlier release up to the present format. It needs no torch."""

from typing import Any


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return a model's manifest as version 3 has it. Before that, `facts` and `svm` were kept in the report."""
    if manifest["version"] >= 3:
        return manifest
    report = dict(manifest["report"])
    return manifest | {"facts": report.pop("facts", []), "svm": report.pop("svm", False), "report": report}
