"""Configures Streamlit so that it keeps to itself, and serves it behind the login."""

import logging
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
import uvicorn

from swallowtail.config.dashboard import Dashboard
from swallowtail.config.values import is_loopback
from swallowtail_dashboard import app, streamlit_internals
from swallowtail_dashboard.auth.middleware import AuthMiddleware
from swallowtail_dashboard.launch import Launch, launch
from swallowtail_dashboard.prefix import with_prefix, without_prefix

_LARGEST_MESSAGE_MB = 1  # from a browser, which sends only widgets' values and forms
_OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.allowedOrigins": [],
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "global.developmentMode": False,
    "global.disableWidgetStateDuplicationWarning": True,
    # Streamlit would send a reference to what a browser has cached. If the browser has dropped that
    # meanwhile, it disconnects for good.
    "global.minCachedMessageSize": 1e18,
    "logger.enableRich": False,
    "logger.hideWelcomeMessage": True,
    "logger.level": "error",
    "runner.postScriptGC": False,
    "server.enableAgentApi": False,
    "server.enableCORS": True,
    "server.enableStaticServing": False,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": _LARGEST_MESSAGE_MB,
    "theme.baseFontSize": 15,
    "theme.baseRadius": "6px",
    "theme.showWidgetBorder": True,
}
# For the light theme and the dark one. They are the same colours as in assets/base.css.
_THEME = {
    "primaryColor": ("#4f46c8", "#7468ee"),
    "backgroundColor": ("#f5f6f9", "#101218"),
    "secondaryBackgroundColor": ("#ffffff", "#191c25"),
    "textColor": ("#1c2030", "#e4e6ee"),
    "borderColor": ("#dde0e8", "#2c303d"),
}


def serve(host: str, port: int) -> None:
    """Serve the dashboard until the process is stopped."""
    logging.captureWarnings(True)  # libraries' deprecations are not for the operator's terminal
    started = launch()
    hosts = _allowed_hosts(started.settings, host)
    application = st.App(app.main, secrets=_secrets(started))
    streamlit_internals.configure(_options(started.settings, host, port, hosts))
    prefix = started.settings.prefix
    guarded = AuthMiddleware(with_prefix(prefix, application), started.settings, hosts)
    uvicorn.run(
        without_prefix(prefix, guarded),
        host=host,
        port=port,
        log_level="error",
        access_log=False,
        server_header=False,
        forwarded_allow_ips=["127.0.0.1", "::1", *map(str, started.settings.proxies)],
        timeout_graceful_shutdown=1,
        ws_max_size=_LARGEST_MESSAGE_MB << 20,
    )


def _allowed_hosts(settings: Dashboard, host: str) -> list[str]:
    """Return the names that the dashboard answers to.

    The list keeps out a site that points its own name at this machine.
    """
    if settings.password or settings.oidc:
        return ["*"]  # the login's cookie is tied to one name, so another name gets nothing
    public = urlsplit(settings.public_url or "").hostname
    if settings.trusted_proxy and not public and not is_loopback(host):
        return ["*"]  # the proxy's name is not known
    return [name for name in ("localhost", "127.0.0.1", "::1", host, public) if name]


def _options(settings: Dashboard, host: str, port: int, hosts: list[str]) -> dict[str, Any]:
    themes = {
        f"theme.{theme}.{name}": colour
        for name, pair in _THEME.items()
        for theme, colour in zip(("light", "dark"), pair, strict=True)
    }
    return {
        **_OPTIONS,
        **themes,
        "server.address": host,
        "server.port": port,
        "server.allowedHosts": hosts,
        "server.baseUrlPath": settings.prefix,
        "server.corsAllowedOrigins": [settings.public_origin] if settings.public_url else [],
    }


def _secrets(started: Launch) -> dict[str, Any] | None:
    """Return Streamlit's settings for OIDC, if that is the login."""
    oidc = started.settings.oidc
    if oidc is None:
        return None
    public_url = (started.settings.public_url or "").rstrip("/")
    return {
        "auth": {
            "redirect_uri": public_url + streamlit_internals.OIDC_CALLBACK_PATH,
            "cookie_secret": started.key("oidc").hex(),
            "client_id": oidc.client_id,
            "client_secret": oidc.client_secret.get_secret_value(),
            "server_metadata_url": oidc.metadata_url,
        }
    }
