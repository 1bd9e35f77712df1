"""Who may look and who may edit, and the headers that every response carries."""

import hmac
import ipaddress
import re
import socket
from urllib.parse import parse_qs, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lorafix.config.services import Web
from lorafix.outputs.web.messages import read_body, refusal
from lorafix.outputs.web.passes import LIFETIMES_S, PASS_HEADER, Passes

MAX_FORM_BYTES = 16 << 10
SESSION_S = 365 * 86_400
EDIT_PATHS = "/api/edit/"
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src {images}; connect-src 'self'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
HEADERS = {
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}
CHALLENGE = {"www-authenticate": 'Bearer realm="lorafix"'}


def _host_name(header: str) -> str:
    """A Host header without its port, brackets, capitals and final dot."""
    return re.sub(r"(?<!:):\d*$", "", header).strip("[]").lower().removesuffix(".")


class Guard:
    """ASGI middleware. Only /static/ and /edit, which hold nothing about the site, need no token.

    The pass to edit travels in a header that the page sets, never in a cookie, so a browser does not add it
    to a request that another website makes.
    """

    def __init__(self, app: ASGIApp, web: Web, passes: Passes, sign_in_page: str) -> None:
        self._app, self._passes, self._sign_in_page = app, passes, sign_in_page
        self._token = b"" if web.token is None else web.token.get_secret_value().encode()
        self._cookie = f"lorafix-{web.port}"  # browsers share cookies between a host's ports
        self._session = hmac.digest(self._token, b"lorafix map session", "sha256").hex()
        names = ["localhost", web.host, *web.allowed_hosts]
        if self._token:
            machine = socket.gethostname()
            names += [machine, f"{machine.partition('.')[0]}.local"]
        self._names = {_host_name(name) for name in names} - {""}
        self._proxies = {_host_name(name) for name in web.allowed_hosts}
        images = "'self'"
        if web.tiles:  # Leaflet cancels a tile by giving it a data: address
            images += " data: {0.scheme}://{0.netloc}".format(urlsplit(web.tiles))
        self._headers = HEADERS | {"content-security-policy": POLICY.format(images=images)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if scope["path"].startswith("/static/"):  # a browser may keep it, but must ask if it changed
                    headers["cache-control"] = "no-cache"
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            answer = await self._intercept(Request(scope, receive))
            await (answer or self._app)(scope, receive, send_with_headers)
        except ClientDisconnect:
            return

    async def _intercept(self, request: Request) -> Response | None:
        """The answer to a request that must not reach the pages."""
        path = request.scope["path"]
        if not self._is_ours(_host_name(request.headers.get("host", ""))):
            return PlainTextResponse(
                "Unknown host name. If it is yours, add it to [web] allowed_hosts.\n", 400
            )
        if path.startswith(EDIT_PATHS):
            return await self._intercept_editing(request)
        if not self._token or path.startswith("/static/") or path == "/edit":
            return None
        if path == "/" and request.method == "POST":
            return self._sign_in(await _form_field(request, "token"))
        if path == "/" and "token" in request.query_params:
            return self._sign_in(request.query_params["token"])
        if self._is_signed_in(request):
            return None
        if path == "/":
            return HTMLResponse(self._sign_in_page, 401, CHALLENGE)
        return PlainTextResponse("Send the [web] token as `Authorization: Bearer TOKEN`.\n", 401, CHALLENGE)

    async def _intercept_editing(self, request: Request) -> Response | None:
        if not self._is_from_our_page(request):
            return refusal(403, "another website may not change this site")
        proof = request.headers.get(PASS_HEADER, "")
        if request.scope["path"] == f"{EDIT_PATHS}session" and request.method == "POST":
            return self._begin_editing(proof)
        if self._passes.accepts("edit", proof):
            return None
        fix = "run `lorafix edit`, and open its link in this tab, where your changes are kept"
        return refusal(403, f"this tab may not edit, or its time is up; {fix}")

    def _begin_editing(self, ticket: str) -> Response:
        if not self._passes.accepts("ticket", ticket):
            return refusal(
                403, "that link has run out, or the gateway has restarted; `lorafix edit` prints another"
            )
        response = JSONResponse({"pass": self._passes.issue("edit")})
        if self._token:
            view = self._passes.issue("view")
            response.set_cookie(f"{self._cookie}-editor", view, LIFETIMES_S["view"], httponly=True)
        return response

    def _is_from_our_page(self, request: Request) -> bool:
        """Browsers say where a request comes from. Behind a proxy, Host may be another name."""
        headers = request.headers
        if "sec-fetch-site" in headers and headers["sec-fetch-site"] not in ("same-origin", "none"):
            return False
        origin = headers.get("origin", "").partition("://")[2]
        return "origin" not in headers or origin == headers["host"] or _host_name(origin) in self._proxies

    def _is_ours(self, name: str) -> bool:
        """A hostile page can point a name of its own at this machine, but cannot pose as a bare address."""
        try:
            return name in self._names or ipaddress.ip_address(name).is_loopback or bool(self._token)
        except ValueError:
            return False

    def _is_signed_in(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode("latin-1"), self._token):
            return True
        if self._passes.accepts("view", request.cookies.get(f"{self._cookie}-editor", "")):
            return True
        return hmac.compare_digest(request.cookies.get(self._cookie, "").encode(), self._session.encode())

    def _sign_in(self, token: str) -> Response:
        """Swap the token for a cookie, and go on to an address without it, which keeps the fragment."""
        if not hmac.compare_digest(token.strip().encode(), self._token):
            return HTMLResponse(self._sign_in_page.replace(" hidden>", ">"), 401, CHALLENGE)
        response = RedirectResponse("./", 303)
        response.set_cookie(self._cookie, self._session, SESSION_S, httponly=True, samesite="lax")
        return response


async def _form_field(request: Request, name: str) -> str:
    body = await read_body(request, MAX_FORM_BYTES) or b""
    return parse_qs(body.decode(errors="replace")).get(name, [""])[0]
