"""Progress bars, which show on a terminal or in a notebook, and stay out of a pipe."""

import sys
from typing import Any


def progress_bar(description: str, total: int, wanted: bool, **options: Any) -> Any:
    """A tqdm bar. Iterate over it to count from 0 to `total`, or call its `update`."""
    from tqdm import trange

    shown = wanted and (sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel"))
    return trange(total, desc=description, disable=not shown, **{"leave": False} | options)
