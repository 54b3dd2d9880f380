"""Listening on a port, until Ctrl-C."""

from __future__ import annotations

import errno
import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from tracecap.errors import TracecapError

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


def server_of(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)


def serve(app: ASGIApp, listener: socket.socket) -> None:
    with suppress(KeyboardInterrupt):  # the ordinary way to stop it
        server_of(app).run([listener])
