"""The functions of probabilities, spelled out in ONNX's operators so that they keep their precision at both ends.

ONNX has no `log1p`, `expm1` or `logaddexp`, and the exporter's stand-ins lose small numbers. ONNX Runtime's sigmoid is
right only to about 0.0000001, so its logarithm is wrong for any unlikely image.

The parameters have ATen's names, `self` and `other`. Up to torch 2.10, the exporter silently passes over a function
whose names differ.
"""

from collections.abc import Callable
from typing import Any

import torch
from onnxscript import opset20 as op

OPSET = 20  # the first with GELU as one operator
Value = Any  # of the graph that is being built


def _sigmoid(self: Value) -> Value:
    return op.Reciprocal(op.Add(op.Exp(op.Neg(self)), 1.0))


def _log1p(self: Value) -> Value:
    """Return log(1 + self). Adding 1 rounds it, and what that loses is put back by the slope of the logarithm."""
    rounded = op.Add(self, 1.0)
    lost = op.Sub(self, op.Sub(rounded, 1.0))
    return op.Add(op.Log(rounded), op.Div(lost, op.Max(rounded, 0.5)))


def _expm1(self: Value) -> Value:
    """Return exp(x) - 1, where x is `self`. Near 0 it is the ratio 12x / (12 - 6x + x²)."""
    ratio = op.Div(op.Mul(self, 12.0), op.Add(op.Mul(self, op.Sub(self, 6.0)), 12.0))
    return op.Where(op.Less(op.Abs(self), 0.15), ratio, op.Sub(op.Exp(self), 1.0))


def _log_sigmoid(self: Value) -> Value:
    return op.Sub(op.Min(self, 0.0), _log1p(op.Exp(op.Neg(op.Abs(self)))))


def _logaddexp(self: Value, other: Value) -> Value:
    """Return log(exp(self) + exp(other)). Both may be minus infinity."""
    larger = op.Max(self, other)
    return op.Add(larger, _log1p(op.Exp(op.Sub(op.Min(self, other), op.Max(larger, -1e30)))))


TRANSLATIONS: dict[Any, Callable[..., Value]] = {
    torch.ops.aten.sigmoid.default: _sigmoid,
    torch.ops.aten.log1p.default: _log1p,
    torch.ops.aten.expm1.default: _expm1,
    torch.ops.aten.log_sigmoid.default: _log_sigmoid,
    torch.ops.aten.logaddexp.default: _logaddexp,
}
