"""The server's certificate, which may be renewed while the collector runs."""

import ssl
from collections.abc import Sequence
from pathlib import Path

from swallowtail.common.errors import ConfigError
from swallowtail.common.logs import log


class Certificate:
    """A certificate chain and its key, which may be in one file."""

    def __init__(self, chain: Path, key: Path | None, protocols: Sequence[str] = ()) -> None:
        """`protocols` are those that the handshake offers, by ALPN."""
        self._protocols = protocols
        self._chain = chain
        self._key = key or chain
        self._loaded_stamps = self._stamps()
        self._context = self._load()

    def context(self) -> ssl.SSLContext:
        """Return the context for a new connection, loading the files again if they changed."""
        stamps = self._stamps()
        if stamps != self._loaded_stamps:
            self._loaded_stamps = stamps
            try:
                self._context = self._load()
                log.info("certificate_reloaded", file=self._chain)
            except ConfigError as error:  # domain: degrade-silently - it may be half renewed
                log.warning("certificate_rejected", error=error, kept="the last good one")
        return self._context

    def _stamps(self) -> list[tuple[int, int]]:
        """Return values that change whenever either file is written or replaced."""
        try:
            statuses = [path.stat() for path in (self._chain, self._key)]
        except OSError:  # domain: info - loading reports the cause
            return []
        return [(each.st_ino, each.st_ctime_ns) for each in statuses]

    def _load(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        if self._protocols:
            context.set_alpn_protocols(self._protocols)
        try:
            # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(self._chain, self._key, password=lambda: b"")
        except OSError as error:
            cause = error.strerror
            if isinstance(error, ssl.SSLError):
                cause = "they are not a PEM certificate and its key, with no passphrase"
            raise ConfigError(
                f"Cannot serve TLS with {self._chain} and {self._key}: {cause}. "
                'Correct "server.tls_cert" and "server.tls_key".'
            ) from None
        return context
