"""`serve`: search, teach and export in a browser."""

import os
import sys
import threading
import webbrowser
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from visualgebra.cli.options import add_detections_option, add_workspace_options, open_workspace, within
from visualgebra.errors import DataError, log
from visualgebra.workspace.named_queries import require_queries_file
from visualgebra.workspace.options import Workload

OUTPUTS = {"queries": None}
_OWN_OPTIONS = ("folder", "answers", "queries", "out", "port", "no_browser", "quiet")


def add_options(parser: ArgumentParser) -> None:
    add_workspace_options(parser)
    add_detections_option(parser)
    add = parser.add_argument_group("the app", "What is not named here is kept in the user's data folder.").add_argument
    add("--answers", type=Path, metavar="FILE", help="the label file that answers are added to")
    add("--queries", type=Path, metavar="FILE", help="the file of 'name: query' lines that queries are saved in")
    add("--out", type=Path, metavar="DIR", help="where to put copied files and saved models")
    add("--port", type=within(int, 0, 65535, "a port from 0 to 65535"), metavar="N", help="0 takes any free one")
    add("--no-browser", action="store_true", help="only print the address")


def _shared_arguments(arguments: Namespace) -> list[str]:
    """Return the arguments by which another command, run from anywhere, opens the same folder, labels and model."""
    words = [str(arguments.folder.absolute())]
    for name, flag in arguments.flags.items():
        given = getattr(arguments, name)
        for value in () if name in _OWN_OPTIONS else given if isinstance(given, list) else [given]:
            is_path = isinstance(value, Path) or (name in ("backbone", "word_vectors") and Path(value).exists())
            words += [flag] if isinstance(value, bool) else [flag, str(Path(value).absolute() if is_path else value)]
    return words


def run(arguments: Namespace) -> None:
    from visualgebra.web.server import Server
    from visualgebra.web.workbench import Workbench
    from visualgebra.workspace.places import Places

    if not arguments.folder.exists():
        raise DataError(f"the folder {arguments.folder} is missing")
    if arguments.queries:
        require_queries_file(arguments.queries)
    places = Places.of(arguments.folder, answers=arguments.answers, queries=arguments.queries, out=arguments.out)
    # The answers count in any case. Read as labels too, they could not be taken back.
    arguments.labels = [path for path in arguments.labels or () if path.resolve() != places.answers.resolve()]
    shared = _shared_arguments(arguments)
    bench = Workbench(open_workspace(arguments, Workload(), places), shared)
    server = Server(bench, arguments.port)
    print(server.address, flush=True)
    log.info("answers: %s\nCtrl-C stops the server", places.answers)
    bench.loader.start()
    if not arguments.no_browser:
        threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run()
    bench.loader.stop()
    if not bench.loader.wait(1):  # Python cannot shut down round a thread inside torch; finished shards are on disk
        sys.stderr.flush()
        os._exit(0)
