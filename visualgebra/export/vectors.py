"""A neural query, and the image vectors that it applies to, as files for a vector database."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Callable
from dataclasses import asdict
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from visualgebra.errors import StoreError, warn
from visualgebra.index.arrays import blocks
from visualgebra.index.index import Index
from visualgebra.language.expression import Expression
from visualgebra.scorers.model import Model
from visualgebra.search.scanning import at_model_length
from visualgebra.storage.atomic import json_writer, rows_writer
from visualgebra.storage.checksums import digest, file_digest
from visualgebra.storage.outputs import bytes_writer, read_ledger, write_outputs


def export(
    model: Model, query: Expression, vector: np.ndarray, index: Callable[[], Index], folder: Path, *, query_only: bool
) -> None:
    """Write a query's `vector`, which ends in its bias, as `query.npy` and `query.json`.

    `encoder.npz` takes a new photo's embedding to the features that the vector applies to, and a README says how.
    Unless `query_only`, also write `vectors.npy` and `ids.json`, which serve every query with the same `features`.
    """
    weights, earlier = vector[None, :-1], read_ledger(folder / "query.json", "export")
    about = {
        "version": 1,
        "query": str(query),
        "metric": "inner product",
        "probability": "sigmoid(vector . query + bias)",
        "bias": float(vector[-1]),
        "width": weights.shape[1],
        "backbone": asdict(model.fingerprint),
        "features": digest(asdict(model.fingerprint), model.encoder.checksum),
        "unit_length": model.lengths.is_unit,
    }
    encoder: dict[str, Any] = {name: value.cpu().numpy() for name, value in model.encoder.state_dict().items()}
    files = {
        "query.npy": rows_writer([weights], weights.shape, np.float32),
        "encoder.npz": lambda file: np.savez(file, **encoder),
        _readme_name(folder, earlier): bytes_writer(_readme(model).encode()),
    }
    vectors = folder / "vectors.npy"
    noted = earlier.get("files", {}).get(vectors.name)
    trusted = ["query.npy"] if earlier and "files" not in earlier else []  # 0.1.0 noted no checksums
    if earlier and not noted and _holds_vectors(folder, model, index):
        trusted += ["vectors.npy", "ids.json"]
    same = earlier.get("features") == about["features"]
    if not query_only:
        images = at_model_length(index(), model)
        features = (model.encoder.features(block).cpu().numpy() for _, block in blocks(images.embeddings))
        files["vectors.npy"] = rows_writer(features, (len(images), weights.shape[1]), np.float32)
        files["ids.json"] = json_writer(images.ids)
    elif vectors.exists() and vectors.name not in trusted and not (same and noted == file_digest(vectors)):
        raise StoreError(
            f"{vectors} is not from this model, so the query would score it wrongly: export without --query-only, "
            "or give the --model that exported it"
        )
    elif "features" in earlier and not same:
        warn("the model is not that of the last export to this folder: image vectors from then do not fit this query")
    write_outputs(folder / "query.json", "export", about, files, trusted)


def _readme(model: Model) -> str:
    template = Template(resources.files("visualgebra.export").joinpath("vectors.md").read_text(encoding="utf-8"))
    return template.substitute(recipe=textwrap.fill(model.fingerprint.recipe, 120), width=model.fingerprint.width)


def _readme_name(folder: Path, earlier: dict[str, Any]) -> str:
    """Return where the README goes. One that a person has written or edited keeps its name."""
    usual = folder / "README.md"
    is_theirs = usual.is_file() and earlier.get("files", {}).get(usual.name) != file_digest(usual)
    return "README-export.md" if is_theirs else usual.name


def _holds_vectors(folder: Path, model: Model, index: Callable[[], Index]) -> bool:
    """Return whether the folder starts with the vector that this model gives that image."""
    try:
        first, name = (
            np.load(folder / "vectors.npy", mmap_mode="r")[:1],
            json.loads((folder / "ids.json").read_bytes())[0],
        )
        expected = model.encoder.features(index().embeddings[[index().ids.index(name)]]).cpu().numpy()
        return first.shape == expected.shape and np.allclose(first, expected, atol=1e-3)
    except (OSError, ValueError, LookupError, EOFError):
        return False
