"""A neural query, and the image vectors that it applies to, as files for a vector database."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np

from visualgebra.errors import StoreError, warn
from visualgebra.index.arrays import blocks
from visualgebra.index.index import Index
from visualgebra.language.expression import Expression
from visualgebra.leaves.model import Model
from visualgebra.search.scanning import as_index
from visualgebra.storage.atomic import json_writer, rows_writer
from visualgebra.storage.checksums import digest, file_digest
from visualgebra.storage.outputs import read_ledger, write_outputs


def export(
    model: Model, query: Expression, vector: np.ndarray, index: Callable[[], Index], folder: Path, *, query_only: bool
) -> None:
    """Write a query's `vector`, which ends in its bias, as `query.npy` and `query.json`.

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
    }
    files, vectors = {"query.npy": rows_writer([weights], weights.shape, np.float32)}, folder / "vectors.npy"
    noted = earlier.get("files", {}).get(vectors.name)
    trusted = ["query.npy"] if earlier and "files" not in earlier else []  # 0.1.0 noted no checksums
    if earlier and not noted and _holds_vectors(folder, model, index):
        trusted += ["vectors.npy", "ids.json"]
    same = earlier.get("features") == about["features"]
    if not query_only:
        images = as_index(index(), model.fingerprint)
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
