"""What receivers are told, and the record of telling them."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from swallowtail.model.alerts import AlertState, IssueNews, Reason, Severity
from swallowtail.model.events import Origin
from swallowtail.model.pair import Claim


class AlertReport(Struct, kw_only=True):
    """An alert as users see it: in a webhook's body, the API and `alerts --json`."""

    id: str
    rule: str
    severity: Severity
    state: AlertState
    tag: str | None
    domain: str | None
    owner: str
    count: int
    hosts: list[str]
    first_seen: datetime
    last_seen: datetime
    summary: str
    url: str
    incident: str
    services: list[str] = field(default_factory=list)
    environment: str | None = None
    at_risk: str | None = None
    details: list[str] = field(default_factory=list)
    sample: str | None = None
    traceback: str | None = None
    origin: Origin | None = None  # the sample's, like the next four
    site: Origin | None = None
    release: str | None = None
    request: str | None = None  # "POST /cart", or the path alone
    trace_id: str | None = None
    trace_url: str | None = None  # null without `[traces]`
    swallowed: bool = False  # the sample's span ended well in spite of it
    namespace: str | None = None  # the sample's, like the next three
    pod: str | None = None
    container: str | None = None
    node: str | None = None
    issue: str | None = None  # the issue that it is about, or else the sample's
    issue_url: str = ""
    peer_url: str = ""  # in a pair's notice, `url` on the other collector's dashboard
    issue_change: IssueNews | None = None  # what an alert of `new-issue` announces
    runbook: str | None = None
    specimen: str | None = None
    regressions: int = 0
    late: bool = False
    changed_by: str | None = None
    withheld: str | None = None
    reason: Reason | None = None  # why it is in this notice; null in a listing
    ref: str | None = None  # an id that also says which version of the alert this is
    news: list[str] = field(default_factory=list)  # why it needs someone again
    more_hosts: int = 0  # how many `hosts` has no room for
    page: str | None = None  # its incident's name at a pager
    former_page: str | None = None  # in a pair, the page that this one replaces
    page_again: bool = False  # that page may be acknowledged, and must wake someone all the same
    labels: dict[str, str] = field(default_factory=dict)  # its name at Alertmanager
    former_labels: dict[str, str] = field(default_factory=dict)  # the name that this one replaces


class Notice(Struct, kw_only=True):
    """One message to one receiver, most severe alert first. It is also the webhook's body."""

    version: int = 1
    id: str
    catch_up: bool = False
    owner: str
    time: datetime
    alerts: list[AlertReport]


class Delivery(Struct, kw_only=True):
    """A row of the outbox. It is marked as delivered only after the receiver has said so."""

    id: str
    receiver: str
    owner: str
    notice: Notice
    alerts: list[str]
    created: datetime
    state: Literal["owed", "delivered", "abandoned"] = "owed"
    attempts: int = 0
    next_attempt: datetime
    finished: datetime | None = None
    error: str | None = None
    stuck: bool = False  # it has failed for so long that the next receiver is tried too
    refused: bool = False  # the receiver turned down this notice, and may take others
    covered: bool = False  # another receiver has the notice
    tried: list[str] = field(default_factory=list)  # receivers that had this notice before
    claims: dict[str, Claim] | None = None  # in a pair, what it says of each alert

    def carries_all_of(self, other: "Delivery") -> bool:
        """Return whether it tells of every alert that the other does."""
        return set(other.alerts) <= set(self.alerts)
