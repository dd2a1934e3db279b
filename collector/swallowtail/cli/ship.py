"""Commands."""


def ship() -> None:
    raise NotImplementedError
