"""A neural query, and the image vectors that it applies to, as files for a vector database."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import numpy as np

from visualgebra.compiler.leaves import Leaves
from visualgebra.compiler.neural import compile_neural
from visualgebra.compiler.program import as_index
from visualgebra.errors import StoreError
from visualgebra.index.index import Index
from visualgebra.language.expression import Expression
from visualgebra.storage.atomic import json_writer, rows_writer, write_atomically


def export(leaves: Leaves, query: Expression, index: Index | None, folder: Path) -> None:
    """`query.npy` and `query.json`; with an index, also `vectors.npy` and `ids.json`, which serve every query."""
    model, vector = leaves.model, compile_neural(query, leaves).vector.cpu().numpy()
    weights = vector[None, :-1]
    about = {
        "format": "visualgebra-export",
        "version": 1,
        "query": str(query),
        "metric": "inner product",
        "probability": "sigmoid(vector . query + bias)",
        "bias": float(vector[-1]),
        "width": weights.shape[1],
        "backbone": asdict(model.fingerprint),
    }
    files = {"query.npy": rows_writer([weights], weights.shape, np.float32), "query.json": json_writer(about, 1)}
    if index is not None:
        vectors = leaves.features.of_all(as_index(index, model.fingerprint))
        files["vectors.npy"] = rows_writer(vectors, (len(index), weights.shape[1]), np.float32)
        files["ids.json"] = json_writer(index.ids)
    if not (folder / "query.json").exists() and (taken := [name for name in files if (folder / name).exists()]):
        raise StoreError(
            f"{folder / taken[0]} is not from an earlier export and would be overwritten: use another folder"
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, writer in files.items():
            write_atomically(folder / name, writer)
    except OSError as error:
        raise StoreError(f"cannot export to {folder}: {error.strerror}") from None
