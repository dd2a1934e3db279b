"""Who is signed in. A cookie counts only while its session is listed here, so a session can end."""

import hashlib
from contextlib import suppress
from datetime import datetime
from functools import cache

import msgspec

from swallowtail.clock import Clock, system_clock
from swallowtail.datadir import write_private
from swallowtail.errors import StoreError
from swallowtail.logs import log
from swallowtail_dashboard.launch import Launch, launch


class Session(msgspec.Struct, frozen=True):
    started: datetime
    ends: datetime
    name: str | None  # as typed with the password; with OIDC, the provider's claims name the user


class _Saved(msgspec.Struct):
    login: str  # a digest of the password or provider that admitted these sessions
    sessions: dict[str, Session]  # by the digest of their token, so the file lets nobody in


class Sessions:
    """The live sessions, kept in the data folder so that a restart changes nothing.

    Only the gate's thread starts and ends them. Any thread may look one up.
    """

    def __init__(self, started: Launch, clock: Clock = system_clock) -> None:
        self._path = started.data_dir.path / "dashboard-sessions.json"
        self._lifetime = started.settings.stay_signed_in
        self._clock = clock
        self._login = _login_digest(started)
        self._sessions = self._load()
        # Saved at once, so that going back to an old password does not revive its sessions.
        self._save()

    def start(self, token: str, name: str | None = None) -> None:
        now = self._clock()
        self._sessions[_digest(token)] = Session(now, now + self._lifetime, name)
        self._save()

    def end(self, token: str) -> None:
        if self._sessions.pop(_digest(token), None):
            self._save()

    def find(self, token: str) -> Session | None:
        session = self._sessions.get(_digest(token))
        if session and self._is_live(session):
            return session
        return None

    def _is_live(self, session: Session) -> bool:
        """A shorter `stay_signed_in` cuts a session short. A longer one revives none."""
        return self._clock() < min(session.ends, session.started + self._lifetime)

    def _load(self) -> dict[str, Session]:
        try:
            saved = msgspec.json.decode(self._path.read_bytes(), type=_Saved)
        except (OSError, msgspec.DecodeError):  # domain: info - everyone signs in again
            return {}
        if saved.login != self._login:
            return {}
        return saved.sessions

    def _save(self) -> None:
        self._sessions = {key: each for key, each in self._sessions.items() if self._is_live(each)}
        try:
            write_private(self._path, msgspec.json.encode(_Saved(self._login, self._sessions)))
        except StoreError as error:  # domain: degrade-silently - sessions last until a restart
            # On-call must get in when the disk is full. The old file may list an ended session.
            log.warning("dashboard_sessions_unsaved", error=error)
            with suppress(OSError):  # domain: info - there is none, or the disk is read-only
                self._path.unlink()


@cache
def sessions() -> Sessions:
    """The one list that the gate and the pages share."""
    return Sessions(launch())


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _login_digest(started: Launch) -> str:
    """Return a value that changes with the password, the provider and the API token."""
    settings = started.settings
    login = ""
    if settings.password:
        login = f"password {settings.password.get_secret_value()}"
    elif settings.oidc:
        login = f"oidc {settings.oidc.metadata_url} {settings.oidc.client_id}"
    return hashlib.scrypt(login.encode(), salt=started.key("sessions"), n=2**14, r=8, p=1).hex()
