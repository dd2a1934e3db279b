"""How much a message may hold. A receiver takes the first of these in which the message fits."""

from typing import NamedTuple

CHAT_LINES = 15
TITLE_WIDTH = 120
_SHORTEST_LINK = 150


class Room(NamedTuple):
    """The limits of one wording."""

    in_full: int  # items
    in_brief: int  # further items, at one line each
    width: int  # characters of one value
    listed: int  # hosts, services, details and other alerts of one item
    traceback: int  # characters
    link: int = 1000  # characters; a longer link is left out, since a cut one leads nowhere
    story: int = 100  # lines that describe one item
    traceback_lines: int = 100
    frame_is_enough: bool = False  # a traceback is left out if its line of origin is known

    @property
    def trace_link(self) -> int:
        """Return the longest link to a trace. The tightest wordings have no line for one."""
        return self.link if self.link > _SHORTEST_LINK else 0


# From roomy to tight. The last fits in 2,000 UTF-16 units whatever the alerts hold.
FULL_ROOMS = (
    Room(in_full=3, in_brief=40, width=1000, listed=12, traceback=2500),
    Room(in_full=3, in_brief=10, width=400, listed=8, traceback=1000),
    Room(in_full=3, in_brief=10, width=300, listed=6, traceback=400),
    Room(in_full=1, in_brief=10, width=300, listed=6, traceback=700),
    Room(in_full=1, in_brief=5, width=240, listed=5, traceback=400),
    Room(in_full=1, in_brief=3, width=160, listed=4, traceback=240),
    Room(in_full=1, in_brief=0, width=100, listed=3, traceback=160, link=300),
    Room(in_full=1, in_brief=0, width=40, listed=1, traceback=80, link=_SHORTEST_LINK, story=10),
)

_CHAT = Room(
    in_full=1,
    in_brief=5,
    width=240,
    listed=4,
    traceback=300,
    traceback_lines=5,
    frame_is_enough=True,
)
_TIGHT_CHAT = _CHAT._replace(in_brief=3, traceback_lines=1)
# Likewise. The last also fits in `CHAT_LINES`.
CHAT_ROOMS = (
    _CHAT._replace(in_full=2),
    _CHAT._replace(story=12),
    *(_TIGHT_CHAT._replace(story=lines, in_brief=5) for lines in range(12, 4, -1)),
    *(_TIGHT_CHAT._replace(story=lines) for lines in (6, 5, 4)),
    _TIGHT_CHAT._replace(story=4, in_brief=2),
    _TIGHT_CHAT._replace(story=3, in_brief=2),
    _TIGHT_CHAT._replace(story=10, in_brief=0, width=100, traceback=160, link=300),
    _TIGHT_CHAT._replace(story=4, in_brief=0, width=100, traceback=160, link=300),
    _TIGHT_CHAT._replace(
        story=4, in_brief=0, width=40, listed=1, traceback=80, link=_SHORTEST_LINK
    ),
)
