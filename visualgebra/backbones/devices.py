"""Choosing a device, and the precision that is fast on it."""

import torch

from visualgebra.errors import VisualgebraError


def choose_device(device: str | torch.device | None) -> torch.device:
    """The device asked for; by default CUDA where there is one, else the CPU."""
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
    except RuntimeError:
        raise VisualgebraError(f"unknown device {device!r}: use 'cpu', 'cuda' or 'cuda:N'") from None
    if chosen.type not in ("cpu", "cuda"):
        raise VisualgebraError(f"the device {device!r} is not supported: use 'cpu', 'cuda' or 'cuda:N'")
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise VisualgebraError(f"the device {device!r} is not on this machine: use 'cpu'")
    return chosen


def fast_precision(device: torch.device) -> torch.dtype:
    """Half-width floats only where the hardware has them: emulated bfloat16 is far slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    usable = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return torch.bfloat16 if native and usable else torch.float32
