"""Metrics, splits, and the two papers' protocols and baselines.

The public names are in `__init__.pyi`. Each is imported when first touched.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
