"""Who may speak to the server: this machine's browser, from the app's own page, with the token."""

import secrets
from base64 import b64encode
from hashlib import sha256

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 256 * 1024
_HOSTS = ("127.0.0.1", "localhost")  # at any port, so that an SSH tunnel works
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_OLD_ADDRESS = (
    "This address is no longer valid, as the app gets a new one each time that it starts. "
    "Open the address that visualgebra serve printed in its terminal. Your answers and saved queries are kept."
)
# The page for a refused address. It cannot load the app's styles, which need the token too.
_STYLE = ":root{color-scheme:light dark}body{max-width:32em;margin:22vh auto;padding:0 1em;font:16px/1.5 system-ui}"
_STYLE_POLICY = f"default-src 'none'; style-src 'sha256-{b64encode(sha256(_STYLE.encode()).digest()).decode()}'"
_PAGE = (
    '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    "<title>visualgebra</title><style>{}</style><h1>Open the newest address</h1><p>{}</p></html>"
)


class Guard:
    """Refuses requests without the token, which comes in the address and then in a cookie that scripts cannot read."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self.app, self.token = app, token
        self.cookie = f"visualgebra-{port}"  # cookies do not tell ports apart

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(errors="replace"), self.token.encode())

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, host = request.headers, request.headers.get("host", "")
        name, _, port = host.partition(":")
        if name not in _HOSTS or not (port or "80").isdecimal():
            return 403, "This server answers only at 127.0.0.1 and localhost."
        elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.scope["path"] != "/"
        if elsewhere or headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "This server answers only its own page."
        if not any(map(self._is_token, (request.query_params.get("token", ""), request.cookies.get(self.cookie, "")))):
            return 401, _OLD_ADDRESS
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return 413, f"A request must state its length, and may have {MAX_REQUEST_BYTES:,} bytes."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        refusal = self._refusal(request)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in (_HEADERS | {"Cache-Control": "no-store"}).items():
                    headers.setdefault(name, value)
                if refusal is None and scope["path"] == "/":
                    headers.append("Set-Cookie", f"{self.cookie}={self.token}; HttpOnly; Path=/; SameSite=Strict")
            await send(message)

        await (self.app if refusal is None else _refuse(request, *refusal))(scope, receive, send_guarded)


def _refuse(request: Request, status: int, reason: str) -> Response:
    if request.method == "POST":
        return JSONResponse({"error": reason}, status)
    if status == 401:
        policy = {"Content-Security-Policy": f"{_STYLE_POLICY}; frame-ancestors 'none'"}
        return HTMLResponse(_PAGE.format(_STYLE, reason), status, policy)
    return PlainTextResponse(reason, status)
