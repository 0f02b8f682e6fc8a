"""Which requests are answered, and what a browser may do with the answers."""

import re

from flask import Response, request
from werkzeug.exceptions import Forbidden, RequestEntityTooLarge

MOST_BYTES = 200_000_000
MOST_FILES = 1000
TOO_MUCH = f"one upload may hold at most {MOST_BYTES // 10**6} MB and {MOST_FILES:,} files"

_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?", re.IGNORECASE)
"""With any port, so that an SSH tunnel works."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def check_request() -> None:
    """From the headers alone, before any of the body is read."""
    host = request.headers.get("Host", "")
    if not _OWN_HOST.fullmatch(host):
        raise Forbidden("the studio answers only to 127.0.0.1 and localhost")
    own = f"http://{host}"
    # A browser states no origin for another site's <img> or <script>, but it does say this.
    foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    is_link = request.endpoint == "page" and request.headers.get("Sec-Fetch-Dest") == "document"
    if request.headers.get("Origin", own) != own or (foreign and not is_link):
        raise Forbidden("the studio answers only its own page")
    if (request.content_length or 0) > MOST_BYTES:
        raise RequestEntityTooLarge


def restricted(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
