"""What the two collectors of a pair say to each other.

The other may run another release. So a field is only ever added, with a default.
"""

from typing import Literal

from msgspec import Struct

Role = Literal["primary", "standby"]


class SharedName(Struct, frozen=True, array_like=True):
    """What both collectors call an alert. Its id is only one collector's."""

    rule: str
    subject: str
    environment: str | None = None
