"""Masks secrets before anything is stored or sent."""

import re
from functools import cache
from typing import Any

from ahocorasick_rs import BytesAhoCorasick

from swallowtail.config.sources import Redaction
from swallowtail.config.values import compile_regex

MASK = "[redacted]"
MAX_DEPTH = 32

_PASSWORD = (
    r"passw(?:or)?d(?:[_-]?(?:confirm\w*|hash|\d))?s?|(?<=[_.-])pass|passphrase|secrets?"
    r"|(?:api|access|private|secret|routing)[_-]?keys?"
)
_NAME = rf"(?:{_PASSWORD}|token|authorization|cookies?|credentials?|session[_-]?id|pwd)"
_SECRET_FIELD = re.compile(rf"(?i){_NAME}$")
_QUOTED = r"""[bru]?(?:\\"[^"]*+"|"(?:[^"\\]|\\.)*+"|'[^']*+')"""
_VALUE = rf"""(?!\[redacted)(?:{_QUOTED}|\[[^\]]{{0,500}}\]|[^\s&,;"')}}\]]+)"""
_SCHEME = r"(?!(?:bearer|basic|token|digest) )"
_NAME_HINTS = "passw _pass -pass .pass passphrase secret key token authorization cookie credential"
_NAME_HINTS += " session pwd"
# A pattern is tried only on text that holds one of its hints. It keeps its first group.
_SECRETS = (
    ("bearer", r"(?i)(\bbearer\s+)(?![a-z]{1,15}\b(?![.~+/=-]\w))[\w.~+/=-]+"),
    (
        "authorization",
        r"(?i)(\bauthorization[\"']?\s*[:=]\s*[\"']?(?:basic|token|digest)\s+)[^\s\"']+",
    ),
    ("://", r"(://[^\s:/@]{0,200}:)[^\s/]{1,500}(?=@)"),
    ("cookie", r"(?i)(\bcookie: )(?!\[redacted)[^\n]+"),
    (_NAME_HINTS, rf"(?i)({_NAME}(?:\\?[\"'] ?(?:=>|[:=]) ?+|=>| = |=)){_SCHEME}(?!>){_VALUE}"),
    (_NAME_HINTS, rf"(?i)((?:{_PASSWORD}|[_-]token|authorization): ?+){_SCHEME}{_VALUE}"),
    (_NAME_HINTS, rf"(?i)(\(b?'[\w-]{{0,40}}{_NAME}', ){_QUOTED}"),  # a header, as ASGI holds it
    ("eyj", r"()(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
    (
        "akia ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ xox",
        r"()\b(?:AKIA[A-Z0-9]{16}|gh[pousr]_\w{20,}|github_pat_\w{20,}|xox[abprs]-[\w-]{10,})",
    ),
    ("sk_live_ sk_test_ sk-", r"()\bsk(?:_live_|_test_|-)[\w-]{20,}"),
    (
        "hooks.slack. discord.com/ telegram.org/",
        r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/|telegram\.org/bot)[\w/:-]+",
    ),
    ("-----begin", r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[\w\s+/=\\]+"),
)
_compiled = cache(re.compile)


class Redactor:
    def __init__(self, settings: Redaction) -> None:
        self._fields = {name.lower() for name in settings.fields}
        self._patterns = [compile_regex(pattern) for pattern in settings.patterns]
        self._secrets = [(set(hints.split()), pattern) for hints, pattern in _SECRETS]
        if own := set(filter(None, self._fields)):
            names = "|".join(map(re.escape, sorted(own)))
            self._secrets.append((own, rf"(?i)(\b(?:{names})(?:=|[\"'] ?: ?)){_VALUE}"))
        self._words = sorted({"locals"}.union(*(hints for hints, _ in self._secrets)))
        self._hinted = BytesAhoCorasick(
            [word.encode() for word in self._words]
        ).find_matches_as_indexes

    def may_hold_secret(self, data: bytes) -> bool:
        return bool(self._patterns or self._hinted(_lowered(data)))

    def text(self, text: str) -> str:
        if found := self._hinted(text.lower().encode(), overlapping=True):
            words = {self._words[index] for index, _, _ in found}
            for hints, secret in self._secrets:
                if not hints.isdisjoint(words):
                    text = _compiled(secret).sub(r"\1" + MASK, text)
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


def _lowered(data: bytes) -> bytes:
    return data.lower() if data.isascii() else data.decode().lower().encode()


def flatten_beyond_limit(value: Any, depth: int = 0) -> bool:
    """Replace what is nested too deeply, in place. Returns whether anything was."""
    members = value.items() if isinstance(value, dict) else enumerate(value)
    nested = [(key, member) for key, member in members if isinstance(member, dict | list)]
    if depth + 1 >= MAX_DEPTH:
        for key, _ in nested:
            value[key] = "…"
        return bool(nested)
    return any([flatten_beyond_limit(member, depth + 1) for _, member in nested])  # noqa: C419
