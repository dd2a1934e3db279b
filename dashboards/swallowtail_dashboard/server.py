"""Configures Streamlit so that it keeps to itself, and serves it behind the gate."""

import logging
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
import uvicorn
from streamlit import config, net_util
from streamlit.web import bootstrap

from swallowtail.config.dashboard import Dashboard
from swallowtail.config.values import is_loopback
from swallowtail_dashboard import app
from swallowtail_dashboard.gate import Gate
from swallowtail_dashboard.launch import Launch, launch

_OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.allowedOrigins": [],
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "global.developmentMode": False,
    "global.disableWidgetStateDuplicationWarning": True,
    "logger.enableRich": False,
    "logger.hideWelcomeMessage": True,
    "logger.level": "error",
    "runner.postScriptGC": False,
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableCORS": True,
    "server.enableStaticServing": False,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": 1,
    "theme.baseFontSize": 15,
    "theme.baseRadius": "6px",
    "theme.showWidgetBorder": True,
}
# The same colours as in assets/base.css.
_THEME = {
    "primaryColor": ("#4f46c8", "#7468ee"),
    "backgroundColor": ("#f5f6f9", "#101218"),
    "secondaryBackgroundColor": ("#ffffff", "#191c25"),
    "textColor": ("#1c2030", "#e4e6ee"),
    "borderColor": ("#dde0e8", "#2c303d"),
}


def serve(host: str, port: int) -> None:
    forget_own_addresses()
    logging.captureWarnings(True)  # libraries' deprecations are not for the operator's terminal
    started = launch()
    hosts = allowed_hosts(started.settings, host)
    application = st.App(app.main, secrets=_secrets(started))
    bootstrap.load_config_options(_options(started.settings, host, port, hosts))
    uvicorn.run(
        Gate(application, started, hosts),
        host=host,
        port=port,
        log_level="error",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=1,
        ws_max_size=config.get_option("server.maxUploadSize") << 20,
    )


def forget_own_addresses() -> None:
    """Streamlit finds these two by calling out to the internet, when it checks an origin."""
    net_util.get_internal_ip = net_util.get_external_ip = lambda: None  # type: ignore[assignment]


def allowed_hosts(settings: Dashboard, host: str) -> list[str]:
    """The names that it answers to. Any will do with a login, whose cookie is tied to one name."""
    public = urlsplit(settings.public_url or "").hostname
    unknown = settings.trusted_proxy and not public and not is_loopback(host)
    if settings.password or settings.oidc or unknown:
        return ["*"]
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
        "server.corsAllowedOrigins": [settings.public_url] if settings.public_url else [],
    }


def _secrets(started: Launch) -> dict[str, Any] | None:
    if (oidc := started.settings.oidc) is None:
        return None
    return {
        "auth": {
            "redirect_uri": f"{(started.settings.public_url or '').rstrip('/')}/oauth2callback",
            "cookie_secret": started.key("oidc").hex(),
            "client_id": oidc.client_id,
            "client_secret": oidc.client_secret.get_secret_value(),
            "server_metadata_url": oidc.metadata_url,
        }
    }
