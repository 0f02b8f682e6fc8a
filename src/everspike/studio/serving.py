"""Listen on the loopback address."""

import errno
import socket
import threading
import webbrowser
from pathlib import Path

from flask import Flask
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from everspike.errors import InputError
from everspike.studio.routes import create_app

LOOPBACK = "127.0.0.1"
USUAL_PORT = 8765
"""A browser remembers its leave to use the camera for each port."""


class _QuietHandler(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """A line for each frame would bury the address."""


def _bound(port: int | None) -> socket.socket:
    if port is not None and not 0 <= port < 2**16:
        raise InputError(f"a port is a number from 0 to 65535, not {port}")
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _bound(0)
        fault = "is in use" if error.errno == errno.EADDRINUSE else "is not allowed"
        raise InputError(f"port {port} {fault}: choose another with --port") from error


def server_for(app: Flask, port: int | None) -> BaseWSGIServer:
    with _bound(port) as listener:
        return make_server(
            LOOPBACK, 0, app, threaded=True, request_handler=_QuietHandler, fd=listener.fileno()
        )


def serve(model: Path, port: int | None, browser: bool, threads: int) -> None:
    server = server_for(create_app(model, threads), port)
    address = f"http://{LOOPBACK}:{server.port}/"
    print(f"The studio is at {address} until you press Ctrl-C.", flush=True)
    if browser:  # Opening may not return until the browser is closed.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    server.serve_forever()
