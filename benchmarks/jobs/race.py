"""What a job is, and how one side of it is measured.

A job is a generator. It is given a size, prepares its inputs off the clock, and yields a `Race` for each row. Each side
of a race runs in a process of its own, so neither leaves anything in memory for the other, or for the next row.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import psutil

_POLL = 0.005  # seconds between two looks at a process's memory
_LONGEST = 120  # CPU seconds, after which a side in Python is stopped


class Python:
    """A new interpreter with these arguments. Its start and its imports are on the clock."""

    def __init__(self, *arguments: object, statuses: tuple[int, ...] = (0,)) -> None:
        self.words, self.statuses = [sys.executable, *map(str, arguments)], statuses


def command(*arguments: object, statuses: tuple[int, ...] = (0,)) -> Python:
    """Return a run of `visualgebra`, which must exit with one of the `statuses`."""
    return Python("-m", "visualgebra", *arguments, statuses=statuses)


class Cost(NamedTuple):
    """CPU `seconds`, and peak `megabytes` beyond what the process held before. Mapped files do not count."""

    seconds: float
    megabytes: float | None = None
    result: Any = None


Side = Callable[[], object] | Python | Cost  # a `Cost` is a stated baseline, or one that was measured already


@dataclass(frozen=True)
class Race:
    """One row: `what` is done, by us and by the `baseline`, whose work is `theirs`.

    aim: the most that our time may be, as a multiple of the baseline's.
    grows: how many times as much work there is at ten times the size.
    repeats: calls of each side, of which the median counts. No call may find what an earlier one has cached.
    agree: must be true of our result and theirs.
    """

    what: str
    ours: Side
    baseline: str
    theirs: Side
    _: KW_ONLY
    aim: float = 2
    grows: float = 10
    repeats: int = 1
    agree: Callable[[Any, Any], bool] | None = None


Races = Iterator[Race]


class Job(NamedTuple):
    """A generator of `races`, which takes a size and an empty folder. Its `usual` size is counted in `unit`."""

    races: Callable[[int, Path], Races]
    usual: int
    unit: str


def job(usual: int, unit: str) -> Callable[[Callable[[int, Path], Races]], Job]:
    """Mark a generator of races, to be run at its `usual` size and at ten times that."""
    return lambda races: Job(races, usual, unit)


def measure(side: Side, repeats: int = 1, *, keeps_result: bool = False) -> Cost:
    """Return what one side of a race costs."""
    if isinstance(side, Cost):
        return side
    if isinstance(side, Python):
        return sorted(_interpreter(side) for _ in range(repeats))[repeats // 2]
    return _forked(side, repeats, keeps_result)


def _held(process: psutil.Process) -> float:
    with suppress(psutil.Error):
        memory = process.memory_info()
        return (memory.rss - getattr(memory, "shared", 0)) / 1e6
    return 0


def _interpreter(run: Python) -> Cost:
    with tempfile.TemporaryFile() as errors:
        child = subprocess.Popen(run.words, stdout=subprocess.DEVNULL, stderr=errors)
        process, peak = psutil.Process(child.pid), 0.0
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            time.sleep(_POLL)
            peak = max(peak, _held(process))
        child.returncode = os.waitstatus_to_exitcode(ended[1])
        if child.returncode not in run.statuses:
            errors.seek(0)
            raise RuntimeError(f"{run.words[1:]} exited with {child.returncode}:\n{errors.read().decode()}")
    return Cost(ended[2].ru_utime + ended[2].ru_stime, peak)


def _forked(work: Callable[[], object], repeats: int, keeps_result: bool) -> Cost:
    def child(pipe: Connection) -> None:
        before, times = _held(psutil.Process()), []
        for _ in range(repeats):
            result, start = None, time.process_time()
            result = work()
            times.append(time.process_time() - start)
        pipe.send((before, _held(psutil.Process()), statistics.median(times)))
        pipe.send(result if keeps_result else None)

    gc.freeze()  # or a collection in the child would copy all of the parent's memory, on the clock
    ours, theirs = multiprocessing.Pipe()
    forked = multiprocessing.get_context("fork").Process(target=child, args=(theirs,))
    forked.start()
    theirs.close()
    gc.unfreeze()
    process, peak = psutil.Process(forked.pid), 0.0
    while not ours.poll(_POLL):
        peak = max(peak, _held(process))
        if sum(process.cpu_times()[:2]) > _LONGEST:  # a timer in the child would make its clock coarse
            forked.kill()
    try:
        before, after, seconds = ours.recv()
        return Cost(seconds, max(peak, before, after) - before, ours.recv())
    except EOFError:
        raise RuntimeError(f"a side of the race failed, or took over {_LONGEST} s") from None
    finally:
        forked.join()
