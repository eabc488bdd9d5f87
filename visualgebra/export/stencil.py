"""Exporting each operation of some queries once, and copying its ONNX nodes for every step that applies it.

torch's exporter takes about 5 ms for a call. Fifty rules make thousands of calls, but of only a few hundred kinds.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from itertools import islice
from typing import Any

import onnx_ir as ir
import torch
from torch import Tensor, nn
from torch.fx.node import map_aggregate

from visualgebra.export.module import EmbeddingModule
from visualgebra.export.tape import Operand, PerImage, Tape, flattened
from visualgebra.storage.checksums import digest

_DOMAIN = "visualgebra"  # of the placeholders, none of which is left in the file


class Stencil(nn.Module):
    """Stands in for a `head` while it is exported. `example` has a batch of each of the head's arguments.

    Its graph applies each operation to placeholders. All that goes into one last placeholder, which `fill` replaces.
    """

    def __init__(self, head: EmbeddingModule, example: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.several = head.several
        tape = Tape(head.unchecked, example)
        self._tape = lambda: tape  # the exporter would take the tensors of an attribute for weights

    def forward(
        self, embeddings: Tensor, regions: Any = None, boxes: Any = None, objectness: Any = None, colours: Any = None
    ) -> Tensor:
        tape, images = self._tape(), embeddings.shape[0]
        given = {"regions": regions, "boxes": boxes, "objectness": objectness, "colours": colours}

        @cache
        def traced(value: Operand | PerImage) -> Any:
            if isinstance(value, PerImage):
                return value.count * images
            shape = list(map(argument, value.shape))
            return torch.onnx.ops.symbolic(f"{_DOMAIN}::Operand", (), dtype=value.dtype, shape=shape, version=1)

        def argument(value: Any) -> Any:
            return traced(value) if isinstance(value, Operand | PerImage) else value

        parts = [given.get(name, embeddings) for name in tape.inputs]
        for operation in tape.operations:
            args, kwargs = map_aggregate(operation.arguments, argument)
            parts += [*map(traced, operation.operands), *flattened(operation.function(*args, **kwargs))]
        shape = [images, *tape.output.shape[1:]]
        return torch.onnx.ops.symbolic(f"{_DOMAIN}::Head", parts, dtype=tape.output.dtype, shape=shape, version=1)

    def fill(self, graph: ir.Graph) -> None:
        """Put the head's steps in place of the last placeholder of an exported graph."""
        tape, (head,) = self._tape(), (node for node in graph if (node.domain, node.op_type) == (_DOMAIN, "Head"))
        parts, outputs = iter(head.inputs), {id(step.operation): len(step.outputs) for step in tape.steps}
        values = dict(zip(tape.inputs.values(), parts, strict=False))
        ends = {id(each): list(islice(parts, len(each.operands) + outputs[id(each)])) for each in tape.operations}
        on_operands: set[ir.Value] = set()
        for node in graph:
            if node.domain == _DOMAIN or on_operands.intersection(node.inputs):
                on_operands.update(node.outputs)
        nodes: list[ir.Node] = []

        def copied(value: ir.Value, bound: dict[ir.Value, ir.Value]) -> ir.Value:
            if value in on_operands and value not in bound:
                node = value.producer()
                assert node.domain != _DOMAIN, "an operation reads the operand of another"
                inputs = [copied(each, bound) for each in node.inputs]
                nodes.append(ir.node(node.op_type, inputs, node.attributes, num_outputs=len(node.outputs)))
                bound.update(zip(node.outputs, nodes[-1].outputs, strict=True))
            return bound.get(value, value)

        for operation, inputs, results in tape.steps:
            given = [values[each] if each in values else _constant(graph, each) for each in inputs]
            bound = dict(zip(ends[id(operation)], given, strict=False))
            for result, traced in zip(results, ends[id(operation)][len(given) :], strict=True):
                values[result] = copied(traced, bound)
        ir.convenience.replace_nodes_and_values(graph, head, [head], nodes, head.outputs, [values[tape.output]])
        del graph.opset_imports[_DOMAIN]


def _constant(graph: ir.Graph, tensor: Tensor) -> ir.Value:
    """Return the initializer with a tensor's numbers, which is added if it is new."""
    array = tensor.detach().numpy()
    if (name := digest(array)) not in graph.initializers:
        graph.register_initializer(ir.val(name, const_value=ir.tensor(array)))
    return graph.initializers[name]
