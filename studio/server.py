"""Listening on a port, until Ctrl-C."""

import errno
import os
import signal
import socket
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from tracecap import TracecapError

_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # the latter for a name that cannot be encoded
        if getattr(error, "errno", None) in (errno.EADDRINUSE, errno.EACCES):
            raise TracecapError(
                f"Port {port} is in use, or reserved. Name another with --port, or let --port 0 "
                "pick a free one."
            ) from None
        raise TracecapError(
            f"Cannot listen on {host}. Give --host an address of this machine, such as 127.0.0.1."
        ) from None
    # Otherwise a short reply waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    bound, port = listener.getsockname()[:2]
    host = _EVERYWHERE.get(bound, bound)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Ctrl-C is the ordinary way to stop, and the studio has nothing to save.

        An orderly exit would wait for a download, or abort in a thread that is inside torch.
        """
        if sig == signal.SIGINT:
            os._exit(0)
        super().handle_exit(sig, frame)


def server_of(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    return _Server(config)


def serve(app: ASGIApp, listener: socket.socket) -> None:
    server = server_of(app)
    try:
        server.run([listener])
    except KeyboardInterrupt:  # before uvicorn took over the signal
        server.handle_exit(signal.SIGINT, None)
