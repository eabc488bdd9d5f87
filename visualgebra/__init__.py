"""Compile Boolean queries over visual concepts into image classifiers.

The public names are in `__init__.pyi`. Each is imported when first touched, so the logic functions never load torch.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
