"""`cache`: list or clear what is cached."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tqdm import tqdm

from visualgebra.common.terminal import format_table, printable
from visualgebra.errors import DataError
from visualgebra.index.cache_usage import cache_entries, clear_cache, remove_abandoned
from visualgebra.storage.cache import cache_folder


def add_options(parser: ArgumentParser) -> None:
    meaning = "remove this folder's indexes; with no folder, the whole cache. Answers and --ignore are kept"
    parser.add_argument("--clear", nargs="?", const=True, type=Path, metavar="FOLDER", help=meaning)


def run(arguments: Namespace) -> None:
    remove_abandoned()
    if arguments.clear is not None:
        folder = None if arguments.clear is True else arguments.clear
        if not (freed := clear_cache(folder)) and folder is not None:
            raise DataError(f"nothing is cached for {folder}: `visualgebra cache` lists the folders")
        print(printable(f"removed {_size(freed)} from {cache_folder()}"))
        return
    if entries := cache_entries():
        print(format_table(["cached", "folder", "size"], [(what, of, _size(size)) for what, of, size in entries]))
    print(printable(f"{_size(sum(entry.size for entry in entries))} in {cache_folder()}"))


def _size(count: int) -> str:
    return str(tqdm.format_sizeof(count, "B")) if count else "0B"
