"""Time every public feature, from Python, the command and the app, at a usual size and at ten times that.

Each row gives CPU time, peak memory and growth, beside a peer or a stated baseline. Both sides have one thread. The
rows are sorted by how far they are from their aim. The jobs are in `jobs/`, and `jobs/race.py` says how to write one.
"""

from __future__ import annotations

import os

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))

import pkgutil
import tempfile
import traceback
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import jobs
from common import OUT, arguments, say, table
from jobs import inputs
from jobs.race import Cost, Job, Race, measure

from visualgebra.errors import VisualgebraWarning

HEADER = ["job", "usual size", "seconds", "growth", "peak MB", "baseline", "its seconds", "its MB", "gap", "missed"]
_LEEWAY = 1.5  # by which time may outgrow the work, as a larger input fits the processor's caches less well


@dataclass
class Row:
    """A race, with our cost and the baseline's at each size."""

    race: Race
    size: str
    ours: list[Cost] = field(default_factory=list)
    theirs: list[Cost] = field(default_factory=list)

    @property
    def gaps(self) -> list[float]:
        return [ours.seconds / theirs.seconds for ours, theirs in zip(self.ours, self.theirs, strict=True)]

    @property
    def excess(self) -> float:
        """The worse gap, as a multiple of the aim."""
        return max(self.gaps) / self.race.aim

    def cells(self) -> list[str]:
        growth = self.ours[-1].seconds / self.ours[0].seconds
        missed = [f"aim {_figure(self.race.aim)}×"] if self.excess > 1 else []
        missed += [f"growth {self.race.grows:g}×"] if growth > _LEEWAY * self.race.grows else []
        return [
            self.race.what,
            self.size,
            ", ".join(_figure(each.seconds) for each in self.ours),
            f"{_figure(growth)}×" if self.ours[1:] else "",
            f"{self.ours[-1].megabytes:,.0f}" if self.ours[-1].megabytes is not None else "",
            self.race.baseline,
            ", ".join(_figure(each.seconds) for each in self.theirs),
            f"{self.theirs[-1].megabytes:,.0f}" if self.theirs[-1].megabytes is not None else "",
            ", ".join(f"{_figure(gap)}×" for gap in self.gaps),
            ", ".join(missed),
        ]


def _figure(value: float) -> str:
    return f"{float(f'{value:.2g}'):,f}".rstrip("0").rstrip(".")


def all_jobs() -> Iterator[tuple[str, Job]]:
    """Yield each job, under the name `family.function`."""
    for family in pkgutil.iter_modules(jobs.__path__):
        module = import_module(f"jobs.{family.name}")
        for name, each in vars(module).items():
            if isinstance(each, Job) and each.races.__module__ == module.__name__:
                yield f"{family.name}.{name}", each


def run(name: str, factors: tuple[int, ...]) -> list[Row]:
    """Run a job at some multiples of its usual size. Each run starts with an empty cache and no answers."""
    job, rows = dict(all_jobs())[name], dict[str, Row]()
    for factor in factors:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(VISUALGEBRA_CACHE=f"{scratch}/cache", VISUALGEBRA_DATA=f"{scratch}/data")
            for race in job.races(factor * job.usual, Path(scratch)):
                row = rows.setdefault(race.what, Row(race, f"{job.usual:,} {job.unit}"))
                for side, costs in ((race.ours, row.ours), (race.theirs, row.theirs)):
                    costs.append(measure(side, race.repeats, keeps_result=race.agree is not None))
                if race.agree and not race.agree(row.ours[-1].result, row.theirs[-1].result):
                    raise AssertionError(f"{race.what}: our result is not that of {race.baseline}")
                row.race = Race(race.what, Cost(0), race.baseline, Cost(0), aim=race.aim, grows=race.grows)
    return list(rows.values())  # without the sides, which would keep their inputs alive


def main() -> None:
    known, parser = dict(all_jobs()), arguments(__doc__, quick="the usual sizes only")
    choices = sorted({*known, *(name.partition(".")[0] for name in known)})
    parser.add_argument("--only", choices=choices, nargs="+", metavar="JOB", help=f"some of: {', '.join(choices)}")
    parser.add_argument("--indexes", type=Path, default=OUT, help="a folder that keeps the indexes of the real photos")
    options, rows, failed = parser.parse_args(), list[Row](), []
    warnings.simplefilter("ignore", VisualgebraWarning)
    with tempfile.TemporaryDirectory() as shared:
        inputs.prepare(options.data, options.indexes, Path(shared))
        for name in known:
            if options.only and not {name, name.partition(".")[0]} & {*options.only}:
                continue
            start = sum(os.times()[:4])
            try:
                # A process that has trained cannot fork one that trains, so each job has its own.
                with ProcessPoolExecutor(1, get_context("fork")) as process:
                    for row in process.submit(run, name, (1,) if options.quick else (1, 10)).result():
                        say(" | ".join(row.cells()))
                        rows.append(row)
            except Exception:  # the other jobs' figures are still worth having
                traceback.print_exc()
                failed.append(name)
            say(f"{name}: {sum(os.times()[:4]) - start:.0f} s")
    title = f"At the usual size and at ten times that. The run took {sum(os.times()[:4]) / 60:.1f} CPU minutes"
    table(title, HEADER, [row.cells() for row in sorted(rows, key=lambda row: -row.excess)])
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
