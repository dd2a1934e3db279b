"""People's actions as they pass between the collectors of a pair.

The other may run another release. So a field is only ever added, with a default, and anything that
must not be overlooked is a new `kind`.
"""

from datetime import datetime

from msgspec import Struct, field

from swallowtail.model.alerts import Silence
from swallowtail.model.issues import IssueState, Mute, Resolution
from swallowtail.model.pair import SharedName
from swallowtail.model.shown import Response

KINDS = ("alert", "issue", "silence")
PAIRED = "paired as"  # the mark that holds this store's random name, while it is one of a pair
PEER_DASHBOARD = "peer dashboard"  # the mark that holds that address


class Subject(Struct, kw_only=True, omit_defaults=True):
    """An issue or an alert, by all that the other collector may know it by."""

    id: str  # its shared id
    name: str  # its id at the sender
    fingerprints: list[str] = field(default_factory=list)  # an issue's
    alert: list[SharedName] = field(default_factory=list)
    specimen: str | None = None  # the sender's id for the one that the alert is about
    span: tuple[datetime, datetime] | None = None  # from an alert's first failure to its last


class Line(Struct, kw_only=True):
    """What an action wrote on its subject's timeline."""

    kind: str
    text: str
    by: str | None


class IssueFacts(Struct, kw_only=True, omit_defaults=True):
    """All that people have decided of an issue, and how much of it the sender had seen."""

    stamps: dict[str, str]  # as in `Decisions`
    state: IssueState
    resolution: Resolution | None = None
    mute: Mute | None = None
    is_regressed: bool = False
    assignee: str | None = None
    link: str | None = None
    merged_into: Subject | None = None
    is_seen: bool = False
    is_old: bool = False  # its announcement is over
    is_mere_warning: bool = False
    environments: list[str] = field(default_factory=list)
    last_seen: datetime
    count: int


class Action(Struct, kw_only=True, omit_defaults=True):
    """What a person did to one subject. Applying it again changes nothing but for its lines."""

    id: str
    kind: str
    at: datetime
    is_standing: bool = False  # nobody has just acted: this says how the subject stands
    subject: Subject | None = None  # for a silence, the alert that it names
    lines: list[Line] = field(default_factory=list)
    response: Response | None = None
    issue: IssueFacts | None = None
    silence: Silence | None = None
    is_over: bool = False  # of the silence


class HeldAction(Struct, kw_only=True):
    """An action that is owed to the peer, or that waits here for its subject."""

    id: str
    position: int
    since: datetime
    action: Action


class PeerName(Struct):
    """One of the peer's ids that may not be this collector's for the same thing."""

    id: str
    subject: Subject


class Exchange(Struct, kw_only=True):
    """What one collector says to the other, both as the question and as the answer."""

    store: str  # changes when the store is replaced or restored
    process: str
    position: int  # rises with each action that the store takes in
    now: datetime
    dashboard: str = ""
    actions: list[Action] = field(default_factory=list)  # the oldest that are owed
    received: list[str] = field(default_factory=list)  # the ids of those that are stored here
