"""Mask decoded JSON by its shape: keys, pairs, lists of arguments and stack frames."""

from collections.abc import Callable
from typing import Any

from swallowtail.masking import MASK, commands
from swallowtail.masking.labelled import follows_as_value
from swallowtail.masking.names import LONGEST_NAME, NameLabel, SecretNames, is_secret
from swallowtail.masking.span_attributes import BOUND_VALUES, with_masked_paths

MAX_DEPTH = 32
TOO_DEEP = "…"
_NAMING_KEYS = {"name", "key", "header", "field", "param", "path"}
_VALUE_KEYS = {"value", "values", "val", "input"}
HINTS = ("locals", '"args"', *BOUND_VALUES)


class StructureMasker:
    """Mask what a value's structure shows to be secret, and give other texts to `mask_text`."""

    def __init__(self, names: SecretNames, mask_text: Callable[[str], str] = str) -> None:
        self._names = names
        self._mask_text = mask_text

    def masked(self, value: Any, depth: int = 0) -> Any:
        """Return a masked copy of the value."""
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
        value_label = self._label_of_named_value(members)
        masked = {}
        for key, member in with_masked_paths(members, self._names).items():
            if key == "locals":
                continue  # a frame's variables may hold anything, under any name
            if key == "args" and "function" in members:  # a frame of PHP's
                label: NameLabel | None = NameLabel.SECRET
            elif key.startswith(BOUND_VALUES):  # nothing says which column each is for
                label = NameLabel.SECRET
            elif value_label and key.lower() in _VALUE_KEYS:
                label = value_label
            else:
                label = self._names.label(key)
            if label is not None and _is_secret_value(label, member):
                masked[self._mask_text(key)] = MASK
            else:
                masked[self._mask_text(key)] = self.masked(member, depth)
        return masked

    def _label_of_named_value(self, members: dict[str, Any]) -> NameLabel | None:
        """Return the label of the name in an object like `{"name": "DB_PASSWORD", "value": 1}`."""
        for key, member in members.items():
            label = key.lower() in _NAMING_KEYS and self._label_of_member(member)
            if label:
                return label
        return None

    def _label_of_member(self, member: object) -> NameLabel | None:
        """Return the label of a value that may itself be a secret's name."""
        if not isinstance(member, str) or len(member) > LONGEST_NAME:
            return None
        if " " in member or "=" in member:
            return None
        return self._names.label(member.removesuffix(":"))

    def _list(self, members: list[Any], depth: int) -> list[Any]:
        arguments = commands.secret_arguments(members)
        is_pair = len(members) == 2
        masked = []
        for index, member in enumerate(members):
            if index and self._is_value_of(members[index - 1], member, is_pair):
                masked.append(MASK)
            elif index in arguments:
                masked.append(_masked_from(member, arguments[index]))
            elif self._assigns_a_secret(member):
                masked.append(_masked_from(member, member.index("=") + 1))
            else:
                masked.append(self.masked(member, depth))
        return masked

    def _is_value_of(self, name: Any, member: Any, is_pair: bool) -> bool:
        """Return whether `name` is a secret's name, and the member after it is that secret."""
        label = self._label_of_member(name)
        if label is None or not _is_secret_value(label, member):
            return False
        if isinstance(member, str):
            return follows_as_value(name, label, member, is_pair=is_pair)
        return is_pair or name.startswith("-")

    def _assigns_a_secret(self, member: object) -> bool:
        """Return whether a list's member is like `--password=a b` or `PGPASSWORD=a b`."""
        if not isinstance(member, str):
            return False
        name, equals, value = member.partition("=")
        if not equals or not (name.startswith("-") or name.isupper()):
            return False
        label = self._label_of_member(name)
        return label is not None and is_secret(label, value)


def _masked_from(text: str, start: int) -> str:
    if start >= len(text):
        return text
    return text[:start] + MASK


def _is_secret_value(label: NameLabel, value: Any) -> bool:
    """Return whether a decoded value under a name with this label must be masked whole."""
    if value is None or isinstance(value, bool) or value in ([], {}):
        return False
    if not isinstance(value, dict | list):
        return is_secret(label, str(value))
    if label is not NameLabel.DOUBTFUL:
        return True
    members = value.values() if isinstance(value, dict) else value
    return any(isinstance(member, str) and is_secret(label, member) for member in members)


def may_be_too_deep(encoded: str) -> bool:
    """Return whether JSON has enough brackets to be nested beyond `MAX_DEPTH`."""
    return encoded.count("{") + encoded.count("[") > MAX_DEPTH


def flatten_beyond_limit(value: Any, depth: int = 0) -> bool:
    """Replace what is nested beyond `MAX_DEPTH`, in place, and return whether anything was."""
    members = value.items() if isinstance(value, dict) else enumerate(value)
    nested = [(key, member) for key, member in members if isinstance(member, dict | list)]
    is_changed = False
    for key, member in nested:
        if depth + 1 >= MAX_DEPTH:
            value[key] = TOO_DEEP
            is_changed = True
        elif flatten_beyond_limit(member, depth + 1):
            is_changed = True
    return is_changed
