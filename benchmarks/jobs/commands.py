"""The commands, from the start of Python to the exit. Each is beside the import that no such program can avoid."""

from __future__ import annotations

from pathlib import Path

from jobs import inputs
from jobs.inputs import importing
from jobs.race import Cost, Race, Races, command, job, measure

QUERY = "dog AND (frisbee OR person) AND NOT car"


@job(50, "rules")
def logic(size: int, scratch: Path) -> Races:
    book, sympy = inputs.random_book(size), ("`import sympy`", importing("sympy"))
    old = inputs.write_book(scratch / "old.txt", book)
    new = inputs.write_book(scratch / "new.txt", book | dict(list(inputs.random_book(size, 1).items())[::10]))
    yield Race("`equiv`", command("equiv", "rule3", "rule8", "--queries", old, statuses=(0, 1)), *sympy)
    yield Race("`normalize`", command("normalize", "rule3 OR rule8", "--queries", old), *sympy)
    yield Race("`lint`", command("lint", old, statuses=(0, 1)), *sympy, grows=100)
    yield Race("`diff`", command("diff", old, new, statuses=(0, 1)), *sympy)


@job(1000, "photos")
def unlabelled(size: int, scratch: Path) -> Races:
    index, torch = inputs.photos(size), ("`import torch`", importing("torch"))
    folder = index.folder, "--index", index.path
    book = inputs.write_book(scratch / "rules.txt", inputs.random_book(10, names=inputs.WORDS[:12]))
    yield Race("`index`, with nothing new", command("index", *folder), "`import pandas`", importing("pandas"))
    yield Race("`search`, the first", command("search", *folder, QUERY), *torch)
    yield Race("`search`, with a word to embed", command("search", *folder, "dog AND zeppelin"), *torch)
    yield Race("`tag`, with ten rules", command("tag", *folder, book), *torch)
    yield Race("`explain`, the command", command("explain", *folder, QUERY, index.ids[0]), *torch)
    yield Race("`audit`, the command", command("audit", *folder, QUERY), *torch)
    yield Race("`suggest`, the command", command("suggest", *folder, QUERY), *torch)
    yield Race("`cache`", command("cache"), "`import pandas`", importing("pandas"), grows=1)


@job(60, "labelled photos")
def labelled(size: int, scratch: Path) -> Races:
    index = inputs.write_photos(scratch / "photos", 1000, scratch / "index")
    given = index.folder, "--index", index.path, "--labels", inputs.tags_file(size)
    fitting = measure(command("search", *given, "cup"))
    yield Race("`search --labels`, the first", fitting, "`import torch`", importing("torch"))
    yield Race("`fit --model`, after it", command("fit", *given, "--model", scratch / "model"), "that search", fitting)
    search = measure(command("search", *given, QUERY))
    yield Race("`search --labels`, a later one", search, "`import torch`", importing("torch"))
    yield Race("`check`", command("check", *given), "4.8 s", Cost(4.8), aim=1)
    yield Race(
        "`evaluate`, the command", command("evaluate", *given, QUERY), "five first searches", Cost(5 * fitting.seconds)
    )
    yield Race("`evaluate` again, for another query", command("evaluate", *given, "cup OR fork"), "a search", search)
    inputs.write_photos(index.folder, 1001, index.path)
    yield Race("`search --labels`, after a photo is added", command("search", *given, QUERY), "a search", search)


@job(100, "labelled photos")
def boxed(size: int, scratch: Path) -> Races:
    index = inputs.photos(1000)
    given = index.folder, "--index", index.path, "--labels", inputs.boxes_file(size)
    yield Race(
        "`check --html`, of boxes", command("check", *given, "--html", scratch / "a.html"), "33 s", Cost(33), aim=1
    )
