"""Who may use the page."""

import hmac
import re
from typing import Any

from flask import Flask, Response, abort, redirect, request

from ecojet.station.config import PageConfig, is_loopback

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
COOKIE_S = 365 * 86_400


def guard(app: Flask, config: PageConfig) -> None:
    cookie = f"ecojet-{config.port}"  # browsers share a host's cookies among its ports

    def is_token(given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), (config.token or "").encode())

    @app.before_request
    def admit() -> Any:
        if not config.token:
            # Another site can point a name of its own at loopback.
            if not is_loopback(re.sub(r":\d+$", "", request.host).strip("[]")):
                abort(403, "Open this page as localhost, or set page.token.")
        elif request.path == "/" and is_token(request.args.get("token", "")):
            response = redirect("/")  # so that the token leaves the address bar
            response.set_cookie(cookie, config.token, max_age=COOKIE_S, httponly=True, samesite="Lax")
            return response
        elif not is_token(request.cookies.get(cookie, "")):
            abort(401, "Add ?token= and the station file's page.token to this address.")
        # Another site's page can send neither JSON, without asking first, nor our origin.
        origin = request.headers.get("Origin")
        if request.method == "POST" and not (
            request.is_json and (not origin or origin.partition("://")[2] == request.host)
        ):
            abort(403, "Only the station's own page may do that.")
        return None

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response
