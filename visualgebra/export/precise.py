"""The functions of probabilities, spelled out in ONNX's operators so that they keep their precision at both ends.

ONNX has no `log1p`, `expm1` or `logaddexp`, and the exporter's stand-ins lose small numbers. ONNX Runtime's sigmoid is
right only to about 0.0000001, so its logarithm is wrong for any unlikely image.
"""

from collections.abc import Callable
from typing import Any

import torch
from onnxscript import opset20 as op

OPSET = 20  # the first with GELU as one operator
Value = Any  # of the graph that is being built


def _sigmoid(x: Value) -> Value:
    return op.Reciprocal(op.Add(op.Exp(op.Neg(x)), 1.0))


def _log1p(x: Value) -> Value:
    """Return log(1 + x). Adding 1 rounds x, and what that loses is put back by the slope of the logarithm."""
    rounded = op.Add(x, 1.0)
    lost = op.Sub(x, op.Sub(rounded, 1.0))
    return op.Add(op.Log(rounded), op.Div(lost, op.Max(rounded, 0.5)))


def _expm1(x: Value) -> Value:
    """Return exp(x) - 1. Near 0 it is the ratio 12x / (12 - 6x + x²)."""
    ratio = op.Div(op.Mul(x, 12.0), op.Add(op.Mul(x, op.Sub(x, 6.0)), 12.0))
    return op.Where(op.Less(op.Abs(x), 0.15), ratio, op.Sub(op.Exp(x), 1.0))


def _log_sigmoid(x: Value) -> Value:
    return op.Sub(op.Min(x, 0.0), _log1p(op.Exp(op.Neg(op.Abs(x)))))


def _logaddexp(a: Value, b: Value) -> Value:
    """Return log(exp(a) + exp(b)). Both may be minus infinity."""
    larger = op.Max(a, b)
    return op.Add(larger, _log1p(op.Exp(op.Sub(op.Min(a, b), op.Max(larger, -1e30)))))


TRANSLATIONS: dict[Any, Callable[..., Value]] = {
    torch.ops.aten.sigmoid.default: _sigmoid,
    torch.ops.aten.log1p.default: _log1p,
    torch.ops.aten.expm1.default: _expm1,
    torch.ops.aten.log_sigmoid.default: _log_sigmoid,
    torch.ops.aten.logaddexp.default: _logaddexp,
}
