"""A checksum of a module, which sees its weights, its attributes and what its code does."""

from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from visualgebra.storage.checksums import digest


class Trace(TorchFunctionMode):
    """Notes each torch call with its arguments. A tensor that a call made counts by its place, not by its values,
    which differ from one machine to the next."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Any] = []
        self.made: dict[int, tuple[int, Any]] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.calls.append([getattr(func, "__name__", ""), self.describe(args), self.describe(kwargs)])
        result = func(*args, **kwargs or {})
        for each in result if isinstance(result, tuple | list) else [result]:
            self.made[id(each)] = (len(self.calls), each)  # kept, so that its id is not used again
        return result

    def describe(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self.made[id(value)][0] if id(value) in self.made else digest(value.detach().cpu().double().numpy())
        if isinstance(value, np.ndarray | np.generic):
            return digest(repr(value.tolist()))
        if isinstance(value, list | tuple | dict):
            return [self.describe(each) for each in (value.items() if isinstance(value, dict) else value)]
        return repr(value) if isinstance(value, str | int | float | slice | torch.dtype) else type(value).__name__

    def checksum(self, module: torch.nn.Module) -> str:
        """That of the weights and layers, a plus sign, and that of the rest."""
        state = module.state_dict()
        weights = digest(repr(module), *(state[key].detach().float().numpy() for key in sorted(state)))
        attributes = [{name: v for name, v in vars(part).items() if name[0] != "_"} for part in module.modules()]
        scripts = module.code if isinstance(module, torch.jit.ScriptModule) else ""
        return f"{weights}+{digest(self.calls, self.describe(attributes), scripts)}"
