"""The user's cache folder."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("VISUALGEBRA_CACHE") or platformdirs.user_cache_dir("visualgebra"))
