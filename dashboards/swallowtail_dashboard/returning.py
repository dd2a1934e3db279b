"""After an OIDC sign-in Streamlit goes to the front page. This goes to the link instead."""

import re

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection

_COOKIE, _KEPT_FOR = "swallowtail_link", 900
# A page and its query. It cannot name another site, or break out of a header.
_LINK = re.compile(r"[a-z]*\?[\w%&=:/.+~-]{0,1000}", re.ASCII)


def remember_or_return(request: HTTPConnection, response: MutableHeaders) -> None:
    path = request.scope["path"]
    link = f"{path[1:]}?{request.url.query}"
    if path == "/oauth2callback":
        kept = request.cookies.get(_COOKIE, "")
        if "location" in response and _LINK.fullmatch(kept):
            response["location"] = f"./{kept.removesuffix('?')}"
    elif "text/html" in request.headers.get("accept", "") and _LINK.fullmatch(link):
        cookie = f"{_COOKIE}={link}; Max-Age={_KEPT_FOR}; Path=/; HttpOnly; SameSite=Lax"
        response.append("set-cookie", cookie)
