import os
from pathlib import Path
from types import SimpleNamespace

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
        patch.setenv("VISUALGEBRA_DATA", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and input cases, which is not part of the project."""
    folder = Path(os.environ.get("VISUALGEBRA_SHARED") or Path(__file__).parents[2] / "shared")
    if not (folder / "cases").is_dir():
        pytest.skip("the shared cases are absent: set VISUALGEBRA_SHARED to their folder")
    return folder


@pytest.fixture(scope="session")
def world():
    """Training data, a model fitted on it, and new images with their truth."""
    import worlds

    from visualgebra import Algebra, Composer, Labels

    index, frame = worlds.shoes(900, seed=0)
    labels = worlds.training_labels(frame)
    test, truth = worlds.shoes(1200, seed=1)
    algebra = Algebra(composer=Composer(steps=200)).fit(index, labels)
    return SimpleNamespace(
        index=index, labels=labels, algebra=algebra, test=test, truth=Labels.from_frame(truth, **worlds.ROLES)
    )


@pytest.fixture(scope="session")
def pretrained():
    """Call it with a backbone's name; it skips the test where that cannot be downloaded."""
    from visualgebra.backbones import backbone as backbones
    from visualgebra.errors import BackboneError

    def require(name):
        try:
            backbones.resolve(name).files()
        except BackboneError as error:
            pytest.skip(str(error))
        return name

    return require


@pytest.fixture
def cli(capsys):
    """Runs a command in this process."""
    from visualgebra.cli.main import main

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
