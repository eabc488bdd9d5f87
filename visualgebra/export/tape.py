"""What a module does to a batch of any size, as a list of steps, each of which applies one of a few operations."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx.node import map_aggregate
from torch.overrides import TorchFunctionMode

_SIZES = (2, 3)  # of the two batches that are compared
_READ_NO_VALUES = ("__get__", "__len__", "size", "dim", "numel")


@dataclass(frozen=True)
class PerImage:
    """A size that is `count` for each image of the batch."""

    count: int


@dataclass(frozen=True)
class Operand:
    """Any tensor of a `dtype` and a `shape`, at a `position` among the tensors that an operation takes."""

    position: int
    dtype: torch.dtype
    shape: tuple[int | PerImage, ...]


class Operation(NamedTuple):
    """A torch `function` and its `arguments`, which hold its `operands` in place of tensors."""

    function: Callable[..., Any]
    arguments: Any
    operands: list[Operand]


class Step(NamedTuple):
    """One call. An input that no earlier step gave, and that is no input of the tape, is a constant."""

    operation: Operation
    inputs: list[Tensor]
    outputs: list[Tensor]


def flattened(nested: Any) -> list[Any]:
    """Return what some nested tuples, lists, dictionaries and slices hold."""
    leaves: list[Any] = []
    map_aggregate(nested, leaves.append)
    return leaves


class _Recorder(TorchFunctionMode):
    """Runs a `function` on zeros, and notes each torch call. `example` has a batch of each of its arguments."""

    def __init__(self, function: Callable[..., Tensor], example: Mapping[str, Tensor], images: int) -> None:
        super().__init__()
        self.calls: list[tuple[Any, Any, list[Tensor]]] = []
        self.inputs = {name: each.new_zeros(images, *each.shape[1:]) for name, each in example.items()}
        with self:
            self.output = function(**self.inputs)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.add, Tensor.mul) and isinstance(args[1], float) and args[0].is_floating_point():
            args = args[0], args[0].new_tensor(args[1])  # or each word's bias would make an operation of its own
        result = func(*args, **kwargs or {})
        outputs = [each for each in flattened(result) if isinstance(each, Tensor)]
        self.calls.append((func, map_aggregate((args, kwargs or {}), lambda each: each), outputs))
        return result


class Tape:
    """The `steps` by which a function gets from its `inputs` to its `output`, and their distinct `operations`.

    The function is run on two batches, and a size that differs between them is one that grows with the batch. It may
    neither look at a value that comes from its inputs nor change one in place.
    """

    def __init__(self, function: Callable[..., Tensor], example: Mapping[str, Tensor]) -> None:
        first, second = (_Recorder(function, example, images) for images in _SIZES)
        self.inputs, self.output = first.inputs, first.output
        steps, varying = [], set(first.inputs.values())
        for (called, arguments, outputs), (_, others, _) in zip(first.calls, second.calls, strict=True):
            operation = _operation(called, arguments, others)
            inputs = [each for each in flattened(arguments) if isinstance(each, Tensor)]
            if varying.intersection(inputs) or PerImage in map(type, flattened(operation.arguments)):
                name = called.__name__
                is_in_place = (name.endswith("_") and not name.endswith("__")) or "out" in arguments[1]
                if is_in_place or arguments[1].get("inplace") or not (outputs or name in _READ_NO_VALUES):
                    raise NotImplementedError(f"a query's module cannot be exported with a call of {name}")
                steps.append(Step(operation, inputs, outputs))
                varying.update(outputs)
        needed, distinct = {self.output}, dict[Any, Operation]()
        self.steps: list[Step] = []
        for operation, inputs, outputs in reversed(steps):
            if needed.intersection(outputs):
                needed.update(inputs)
                shared = distinct.setdefault((operation.function, repr(operation.arguments)), operation)
                self.steps.append(Step(shared, inputs, outputs))
        self.steps.reverse()
        self.operations = list(distinct.values())


def _operation(function: Callable[..., Any], arguments: Any, others: Any) -> Operation:
    """Return what the calls of a function on the two batches have in common."""
    operands, twins = list[Operand](), iter(flattened(others))

    def general(value: Any, twin: Any) -> Any:
        if isinstance(value, Tensor):
            shape = tuple(general(*sizes) for sizes in zip(value.shape, twin.shape, strict=True))
            operands.append(Operand(len(operands), value.dtype, shape))
            return operands[-1]
        if value == twin:
            return value
        if not isinstance(value, int) or value * _SIZES[1] != twin * _SIZES[0]:
            raise NotImplementedError(f"{function.__name__} is given {value}, which is no multiple of the batch's size")
        return PerImage(value // _SIZES[0])

    return Operation(function, map_aggregate(arguments, lambda value: general(value, next(twins))), operands)
