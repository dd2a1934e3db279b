"""Masks decoded JSON by its shape: keys, pairs, lists of arguments and stack frames."""

from collections.abc import Callable
from typing import Any

from swallowtail.masking import MASK, commands
from swallowtail.masking.labelled import follows_as_value
from swallowtail.masking.names import LONGEST_NAME, Label, Names, is_secret

MAX_DEPTH = 32
TOO_DEEP = "…"
_NAMING_KEYS = {"name", "key", "header", "field", "param", "path"}
_VALUE_KEYS = {"value", "values", "val", "input"}
HINTS = ("locals", '"args"')


class Structure:
    """`mask_text` is applied to each text that the structure itself says nothing about."""

    def __init__(self, names: Names, mask_text: Callable[[str], str] = str) -> None:
        self._names, self._mask_text = names, mask_text

    def masked(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, str):
            return self._mask_text(value)
        if not isinstance(value, dict | list):
            return value
        if depth > 2 * MAX_DEPTH:  # far past what an event keeps
            return TOO_DEEP
        if isinstance(value, dict):
            return self._object(value, depth + 1)
        return self._list(value, depth + 1)

    def _object(self, members: dict[str, Any], depth: int) -> dict[str, Any]:
        named = self._label_of_named(members)
        masked = {}
        for key, member in members.items():
            if key == "locals":
                continue
            label = named if named and key.lower() in _VALUE_KEYS else self._names.label(key)
            if key == "args" and "function" in members:  # a frame of PHP's
                label = Label.SECRET
            is_hidden = label is not None and _is_secret_value(label, member)
            masked[self._mask_text(key)] = MASK if is_hidden else self.masked(member, depth)
        return masked

    def _label_of_named(self, members: dict[str, Any]) -> Label | None:
        """For `{"name": "DB_PASSWORD", "value": ...}`."""
        for key, member in members.items():
            if key.lower() in _NAMING_KEYS and (label := self._label_of_member(member)):
                return label
        return None

    def _label_of_member(self, member: object) -> Label | None:
        if isinstance(member, str) and len(member) <= LONGEST_NAME and " " not in member:
            return self._names.label(member.removesuffix(":")) if "=" not in member else None
        return None

    def _list(self, members: list[Any], depth: int) -> list[Any]:
        arguments = commands.secret_arguments(members)
        masked = []
        for index, member in enumerate(members):
            if index and self._is_value_of(members[index - 1], member, len(members) == 2):
                masked.append(MASK)
            elif index in arguments:
                masked.append(_masked_from(member, arguments[index]))
            elif start := self._assigned_from(member):
                masked.append(_masked_from(member, start))
            else:
                masked.append(self.masked(member, depth))
        return masked

    def _is_value_of(self, name: Any, member: Any, is_pair: bool) -> bool:
        label = self._label_of_member(name)
        if label is None or not _is_secret_value(label, member):
            return False
        if isinstance(member, str):
            return follows_as_value(name, label, member, is_pair=is_pair)
        return is_pair or name.startswith("-")

    def _assigned_from(self, member: object) -> int | None:
        """In `--password=a b` or `PGPASSWORD=a b`, the value is all the rest of the member."""
        if not isinstance(member, str):
            return None
        name, equals, value = member.partition("=")
        label = self._label_of_member(name) if name.startswith("-") or name.isupper() else None
        return len(name) + 1 if equals and label and is_secret(label, value) else None


def _masked_from(text: str, start: int) -> str:
    return text[:start] + MASK if start < len(text) else text


def _is_secret_value(label: Label, value: Any) -> bool:
    if value is None or isinstance(value, bool) or value in ([], {}):
        return False
    if not isinstance(value, dict | list):
        return is_secret(label, str(value))
    if label is not Label.DOUBTFUL:
        return True
    members = value.values() if isinstance(value, dict) else value
    return any(isinstance(member, str) and is_secret(label, member) for member in members)
