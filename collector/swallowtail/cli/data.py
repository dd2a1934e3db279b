"""Commands."""


def sql() -> None:
    raise NotImplementedError


def export() -> None:
    raise NotImplementedError


def backup() -> None:
    raise NotImplementedError


def restore() -> None:
    raise NotImplementedError
