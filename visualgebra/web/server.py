"""Listening on the loopback address."""

import os
import secrets
import socket
from typing import Any

import uvicorn

from visualgebra.errors import VisualgebraError
from visualgebra.web.guard import Guard
from visualgebra.web.routes import make_app
from visualgebra.web.workbench import Workbench

HOST = "127.0.0.1"
USUAL_PORT = 8647


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        reason = os.strerror(error.errno or 0).lower()
        raise VisualgebraError(f"cannot listen on port {port}: {reason}. Choose another --port") from None


class Server:
    """The app's server. It listens from the start, so its `address` may be opened before `run`."""

    def __init__(self, bench: Workbench, port: int | None = None) -> None:
        self._socket = _listen(port)
        port, token = self._socket.getsockname()[1], secrets.token_urlsafe(24)
        self.address = f"http://{HOST}:{port}/?token={token}"
        app = Guard(make_app(bench), token, port)
        # The address holds the token and the query, so requests are not logged.
        quiet: dict[str, Any] = {"log_config": None, "access_log": False}
        self._server = uvicorn.Server(
            uvicorn.Config(app, http="h11", ws="none", lifespan="off", timeout_graceful_shutdown=2, **quiet)
        )

    def run(self) -> None:
        """Serve until Ctrl-C, or `stop`."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        """Make `run` return."""
        self._server.should_exit = True
