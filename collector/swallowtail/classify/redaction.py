"""Masks secrets before anything is stored or sent."""

import re
from typing import Any

from ahocorasick_rs import BytesAhoCorasick

from swallowtail.config.sources import Redaction
from swallowtail.config.values import compile_regex

MASK = "[redacted]"
MAX_DEPTH = 32

_PASSWORD = r"passw(?:or)?d|passphrase|secret|(?:api|access|private|secret|routing)[_-]?key"
_NAME = rf"(?:{_PASSWORD}|token|authorization|cookies?|credentials?|session[_-]?id|pwd)"
_SECRET_FIELD = re.compile(rf"(?i){_NAME}$")
_VALUE = r"""(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|[^\s&,;"')}\]]+)"""
# Each keeps its first group and masks the rest.
_SECRETS = [
    re.compile(pattern)
    for pattern in (
        r"(?i)(\bbearer\s+)(?![a-z]{1,15}\b(?![.~+/=-]\w))[\w.~+/=-]+",
        r"(?i)(\bauthorization[\"']?\s*[:=]\s*[\"']?(?:basic|token|digest)\s+)[^\s\"']+",
        r"(://[^\s:/@]{0,200}:)[^\s/]{1,500}(?=@)",
        rf"(?i)({_NAME}(?:=|\\?[\"'] ?[:=] ?))(?!(?:bearer |basic )?\[redacted){_VALUE}",
        rf"(?i)((?:{_PASSWORD}|cookie|-token): )(?!\[redacted){_VALUE}",
        r"()\beyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
        r"()\b(?:AKIA[A-Z0-9]{16}|gh[pousr]_\w{20,}|github_pat_\w{20,}|xox[abprs]-[\w-]{10,})",
        r"()\bsk(?:_live_|_test_|-)[\w-]{20,}",
        r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/|telegram\.org/bot)[\w/:-]+",
        r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[\w\s+/=\\]+",
    )
]
# Whatever the patterns above or `_SECRET_FIELD` match holds one of these.
_HINTS = (
    "bearer authorization :// passw passphrase secret key token cookie credential session pwd "
    "eyj akia ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ xox sk_ sk- hooks locals telegram"
)


class Redactor:
    def __init__(self, settings: Redaction) -> None:
        self._fields = {name.lower() for name in settings.fields}
        self._patterns = [compile_regex(pattern) for pattern in settings.patterns]
        hints = [hint.encode() for hint in (*_HINTS.split(), *filter(None, self._fields))]
        self._hinted = BytesAhoCorasick(hints).find_matches_as_indexes
        self._secrets = list(_SECRETS)
        if self._fields:
            names = "|".join(map(re.escape, self._fields))
            self._secrets.append(re.compile(rf"(?i)(\b(?:{names})(?:=|[\"'] ?: ?)){_VALUE}"))

    def may_hold_secret(self, data: bytes) -> bool:
        return bool(self._patterns or self._hinted(data.lower()))

    def text(self, text: str) -> str:
        if self._hinted(text.encode().lower()):
            for secret in self._secrets:
                text = secret.sub(r"\1" + MASK, text)
        for pattern in self._patterns:
            text = pattern.sub(MASK, text)
        return text

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.value(member) for member in value]
        if not isinstance(value, dict):
            return value
        return {
            key: MASK if member is not None and self._is_secret(key) else self.value(member)
            for key, member in value.items()
            if key != "locals"
        }

    def _is_secret(self, key: str) -> bool:
        return key.lower() in self._fields or _SECRET_FIELD.search(key[-40:]) is not None


def flatten_beyond_limit(value: Any, depth: int = 0) -> bool:
    """Replace what is nested too deeply, in place. Returns whether anything was."""
    members = value.items() if isinstance(value, dict) else enumerate(value)
    nested = [(key, member) for key, member in members if isinstance(member, dict | list)]
    if depth + 1 >= MAX_DEPTH:
        for key, _ in nested:
            value[key] = "…"
        return bool(nested)
    return any([flatten_beyond_limit(member, depth + 1) for _, member in nested])  # noqa: C419
