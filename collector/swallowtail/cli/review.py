"""Commands."""


def report() -> None:
    raise NotImplementedError


def compare() -> None:
    raise NotImplementedError
