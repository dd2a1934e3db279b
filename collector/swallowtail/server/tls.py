"""The server's certificate, which may be renewed while the collector runs."""

import ssl
from pathlib import Path

from swallowtail.errors import ConfigError
from swallowtail.logs import log


class Certificate:
    def __init__(self, chain: Path, key: Path | None) -> None:
        self._chain, self._key = chain, key or chain
        self._seen = self._stamps()
        self._context = self._load()

    def context(self) -> ssl.SSLContext:
        if (stamps := self._stamps()) != self._seen:
            self._seen = stamps
            try:
                self._context = self._load()
                log.info("certificate_reloaded", file=self._chain)
            except ConfigError as error:  # domain: degrade-silently - it may be half renewed
                log.warning("certificate_rejected", error=error, kept="the last good one")
        return self._context

    def _stamps(self) -> list[tuple[int, int]]:
        try:
            found = [path.stat() for path in (self._chain, self._key)]
        except OSError:  # domain: info - loading reports the cause
            return []
        return [(each.st_ino, each.st_ctime_ns) for each in found]

    def _load(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self._chain, self._key, password=lambda: b"")
        except OSError as error:
            mismatch = "they are not a PEM certificate and its key, with no passphrase"
            cause = mismatch if isinstance(error, ssl.SSLError) else error.strerror
            raise ConfigError(
                f"Cannot serve TLS with {self._chain} and {self._key}: {cause}. "
                'Correct "server.tls_cert" and "server.tls_key".'
            ) from None
        return context
