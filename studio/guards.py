"""What keeps other web pages, and requests past the limits, away from the studio."""

import io
import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from socket import gethostname

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tracecap import TracecapError

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # the next studio on this port may have another run or version
}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")


class Refused(TracecapError):
    """A refusal that has an HTTP status of its own."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Gate:
    """Middleware that lets in only the studio's own page, under one of the studio's own names."""

    app: ASGIApp
    host: str
    """What the server listens on."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        objection = self._objection(Headers(scope=scope)) if "headers" in scope else None
        app = JSONResponse({"error": objection}, 403) if objection else self.app
        await app(scope, receive, send_with_headers)

    def _objection(self, headers: Headers) -> str | None:
        host = headers.get("host", "").lower()
        # The port is not compared, because a tunnel may change it.
        if not ((parts := _HOST.fullmatch(host)) and self._answers_to(parts[1] or parts[2])):
            return "The studio does not answer to this host name. Use the address that it printed."
        if headers.get("origin", f"http://{host}").lower() != f"http://{host}":
            return "The studio answers only its own page."
        return None

    def _answers_to(self, name: str) -> bool:
        if is_loopback(name) or name == self.host.lower():
            return True
        # Another site can point its own name at this machine, but never an address.
        exposed = not is_loopback(self.host)
        return exposed and (_address(name) is not None or name == gethostname().lower())


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


async def read_body(request: Request, limit: int, too_large: str) -> bytes:
    """Counted as it arrives, since a chunked upload states no length."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise Refused(413, too_large)
    body = io.BytesIO()  # unlike a bytearray, it gives up its bytes without a copy
    async for chunk in request.stream():
        body.write(chunk)
        if body.tell() > limit:
            raise Refused(413, too_large)
    return body.getvalue()
