"""Which cookies hold a session's token."""

import re
from collections.abc import Mapping
from functools import cache

from starlette.datastructures import Headers
from starlette.requests import cookie_parser

from swallowtail_dashboard.launch import launch

# Streamlit keeps the provider's claims in this cookie, and in numbered pieces if they are large.
_OIDC_IDENTITY = re.compile(r"_streamlit_user(_\d+)?")


@cache
def password_cookie() -> str:
    """Browsers share cookies between ports, so each collector has its own name."""
    return f"swallowtail_{launch().key('cookie').hex()[:8]}"


def session_token(cookies: Mapping[str, str]) -> str:
    """Return the token that these cookies hold, or "" if they hold none.

    With OIDC the signed identity is itself the token, so no other session can vouch for it.
    """
    if launch().settings.oidc is None:
        return cookies.get(password_cookie(), "")
    return "".join(cookies[name] for name in sorted(cookies) if _OIDC_IDENTITY.fullmatch(name))


def set_by(response: Headers) -> dict[str, str]:
    """Return the cookies that a response sets. One that it deletes has an empty value."""
    cookies: dict[str, str] = {}
    for header in response.getlist("set-cookie"):
        cookies |= cookie_parser(header.partition(";")[0])
    return cookies
