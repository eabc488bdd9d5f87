"""Queries as one ONNX file, which needs nothing but ONNX Runtime."""

from __future__ import annotations

import json
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from visualgebra import __version__
from visualgebra.backbones.backbone import BackboneLike
from visualgebra.common.garbage import collector_paused
from visualgebra.errors import VisualgebraError
from visualgebra.export.module import PixelModule, module_of, reads_regions
from visualgebra.scorers.modules.regions import region_shapes
from visualgebra.search.informed import InformedQuery
from visualgebra.storage.outputs import ONNX, bytes_writer, require_free, write_output

_MOST_BYTES = 2_000_000_000  # a protocol buffer holds 2 GiB


def require_onnx() -> None:
    """Raise an error unless the packages that write an ONNX file are installed."""
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise VisualgebraError("writing ONNX needs an extra: in visualgebra's folder, run pip install '.[onnx]'")


def write_onnx(
    path: Path,
    queries: Mapping[str, InformedQuery],
    inputs: str,
    backbone: BackboneLike | None,
    regions: bool | None,
    *,
    several: bool,
) -> None:
    """Write some named queries of one model. The file's metadata says what it takes and what it gives."""
    require_onnx()
    from visualgebra.export.stencil import Stencil

    require_free(path, ONNX)
    informed = list(queries.values())
    module: Any = module_of(informed, inputs, backbone, regions, several=several)
    if (size := sum(each.nbytes for each in module.parameters())) > _MOST_BYTES:
        raise VisualgebraError(f"the weights take {size / 1e9:.1f} GB, but one ONNX file holds 2: use to_module")
    about: dict[str, Any] = {
        "version": 1,
        "names": list(queries),
        "queries": [str(each.query) for each in informed],
        "method": informed[0].method.name,
        "probability": "sigmoid(logits)",
        "backbone": asdict(informed[0].model.fingerprint),
    }
    if isinstance(module, PixelModule):
        examples = {"pixels": torch.zeros(2, 3, *module.size[::-1])}
        module.head = Stencil(module.head, module.embed(examples["pixels"][:1]))  # type: ignore[assignment]
        about["size"] = module.size
        about["preprocessing"] = (
            f"{module.preprocessing.resizing} Then give n x 3 x height x width floats from 0 to 1, in the order red, "
            "green, blue. The file does the normalising, and gives NaN for an image whose values are far from 0 to 1."
        )
    else:
        examples = {"embeddings": torch.zeros(2, module.width)}
        if reads_regions(informed, regions):
            shapes = region_shapes(module.width, objects=informed[0].model.has_objects)
            examples |= {name: torch.zeros(2, *shape) for name, shape in shapes.items()}
        module = Stencil(module, examples)
    write_output(path, ONNX, bytes_writer(serialised(module, examples, about)))


def serialised(module: nn.Module, examples: Mapping[str, Tensor], about: Mapping[str, Any]) -> bytes:
    """Return a module as ONNX, with a batch of any size. Each of the values `about` it is stored as JSON."""
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass
    from onnxscript import optimizer

    from visualgebra.export.precise import OPSET, TRANSLATIONS
    from visualgebra.export.stencil import Stencil

    with _quietly(), collector_paused():
        program = torch.onnx.export(
            module,
            tuple(examples.values()),
            dynamic_shapes=[{0: "images"} for _ in examples],
            input_names=list(examples),
            output_names=["logits"],
            custom_translation_table=TRANSLATIONS,
            opset_version=OPSET,
            dynamo=True,
            optimize=False,  # its rewriting takes minutes for a few queries, and ONNX Runtime does that in seconds
            verbose=False,
        )
        assert program is not None
        optimizer.fold_constants(program.model)  # or ONNX Runtime warns of each one that it cannot fold
        for stencil in (each for each in module.modules() if isinstance(each, Stencil)):
            stencil.fill(program.model.graph)
        optimizer.remove_unused_nodes(program.model)
    model = ClearMetadataAndDocStringPass()(program.model).model  # each node notes its source, with the file's path
    model.producer_name, model.producer_version = "visualgebra", __version__
    model.metadata_props.update({key: json.dumps(value) for key, value in about.items()})
    return program.model_proto.SerializeToString()


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence what the exporter says of its own insides, which no user can act on."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("torch.onnx", "onnxscript", "onnx_ir"))}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
