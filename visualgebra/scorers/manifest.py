"""Bringing the manifest of a model from an earlier release up to the present format. It needs no torch."""

from typing import Any

from visualgebra.language.names import name_key


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return a model's manifest as version 4 has it."""
    if manifest["version"] < 3:  # `facts` and `svm` were kept in the report
        report = dict(manifest["report"])
        manifest = manifest | {"facts": report.pop("facts", []), "svm": report.pop("svm", False), "report": report}
    if manifest["version"] < 4:  # every concept had a classifier of its own
        keys = [name_key(term["name"]) for term in manifest["concepts"] if not term["problem"]]
        manifest = manifest | {"classifiers": keys, "corrections": manifest.get("answered", [])}
    return manifest
