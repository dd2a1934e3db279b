"""What a person was shown of an alert, in terms that hold on both collectors of a pair."""

from datetime import datetime

from msgspec import Struct, field


class Shown(Struct, kw_only=True):
    """An alert as it stood when someone acted on it."""

    rank: int  # its severity's
    places: list[str]  # its hosts, and the entities that were stuck
    through: datetime  # its latest failure or news
    count: int
    is_by_clock: bool = False  # `through` is a time on a collector's clock, and not a log's stamp


class Response(Struct, kw_only=True):
    """What a person did to an alert. It reaches as far as `shown`, and no further."""

    to: str  # "acknowledged", "resolved" or "silenced"
    by: str
    at: datetime
    shown: Shown
    note: str | None = None
    silence: str | None = None
    # An acknowledgement that is passed on later says until which failure it has held.
    held_until: datetime | None = None


class AlertInPair(Struct, kw_only=True):
    """What an alert has besides, on a collector that is one of a pair."""

    id: str  # the same on both. It is the alert's own id, unless that is from before the pair.
    issue: str | None = None  # likewise, of its issue
    former_key: str = ""  # in the refs that were sent before the pair
    latest: datetime  # of its failures and news, even of those before a regression
    news_at: datetime | None = None  # when it last had news, other than a place or a severity
    came_back_at: datetime | None = None  # when that was last a regression
    acknowledged_through: datetime | None = None  # what its acknowledgement was shown
    restated_at: datetime | None = None  # `latest`, when the peer was last told how it stands
    # The peer's, for as long as this collector has not read all that the person was shown.
    responses: list[Response] = field(default_factory=list)
