import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VISUALGEBRA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and input cases, which is not part of the project."""
    folder = Path(os.environ.get("VISUALGEBRA_SHARED") or Path(__file__).parents[2] / "shared")
    if not (folder / "cases").is_dir():
        pytest.skip("the shared cases are absent: set VISUALGEBRA_SHARED to their folder")
    return folder
