"""Who is looking, and so whose name goes on an action."""

import getpass
import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

import streamlit as st

from swallowtail.config.dashboard import Oidc
from swallowtail.text import one_line
from swallowtail_dashboard.cookies import session_token
from swallowtail_dashboard.launch import launch
from swallowtail_dashboard.markup import render
from swallowtail_dashboard.sessions import Session, sessions


def current_user() -> str | None:
    """Return the user's name, or None if nobody may be shown anything.

    Every drawing and every action asks anew, so an open tab stops when its session ends.
    """
    settings = launch().settings
    if settings.password or settings.oidc:
        session = _session()
        if session is None:
            return None
        if settings.oidc:
            return admitted(settings.oidc, st.user.to_dict())
        return session.name
    if settings.trusted_proxy:
        named = st.context.headers.get(settings.user_header, "").strip()
        return one_line(named)[:100] or "someone behind the proxy"
    return _login_name()


def admitted(oidc: Oidc, claims: Mapping[str, Any]) -> str | None:
    """A provider vouches for anyone who has an account with it, so the address must be listed."""
    email = str(claims.get("email") or "").lower()
    verified = str(claims.get("email_verified", True)).lower() == "true"
    listed = any(fnmatchcase(email, pattern.lower()) for pattern in oidc.allow)
    return email[:200] if claims.get("is_logged_in") and email and verified and listed else None


def ask_to_sign_in() -> None:
    oidc = launch().settings.oidc is not None
    refused = oidc and _session() is not None and bool(st.user.get("is_logged_in"))
    with st.container(key="door"):
        st.html(render("door.html", oidc=oidc, refused=refused))
        if refused:
            st.button("Sign out", on_click=st.logout)
        elif oidc:
            st.button("Sign in", type="primary", on_click=st.login)


def _session() -> Session | None:
    return sessions().find(session_token(st.context.cookies))


@cache
def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # domain: info - a container's user may have no name
        return f"uid {os.getuid()}"
