"""A pair in the test's own process, whose link also carries people's actions."""

from datetime import timedelta

import msgspec

from swallowtail.model.peer_actions import Exchange
from swallowtail.sharing.exchange import ActionExchange
from swallowtail.store import tables
from tests.pair.two_worlds import SETTINGS, TwoWorlds

_PAIR = SETTINGS[SETTINGS.index("[pair]") : SETTINGS.index("[receivers")]


class ActingPair(TwoWorlds):
    def __init__(self, folder, inbox, stores):
        super().__init__(folder, inbox, stores)
        self.standby_is_ahead = timedelta()  # its clock
        self.carried = []  # every action that has crossed the link
        self._stores = dict(zip(self.both, stores, strict=True))
        self._exchanges = {}

    def exchange_of(self, member):
        collector = member.collector
        if collector not in self._exchanges:
            self._exchanges[collector] = ActionExchange(
                collector.store, lambda: collector.config, collector.clock
            )
        return self._exchanges[collector]

    def settle(self):
        self.standby.now = self.now + self.standby_is_ahead
        self.converse()
        for member, other in (self.both, self.both[::-1]):
            if member.is_up and member.collector.pair:
                member.collector.pair.exchange(lambda question: self._ask(other, question))  # noqa: B023
                member.step()

    def converse(self):
        """Pass actions both ways, although only the primary calls."""
        if not self.is_cut and all(member.is_up for member in self.both):
            answer = self.exchange_of(self.standby).answer
            ask = lambda question: self.carry(answer(self.carry(question)))  # noqa: E731
            self.exchange_of(self.primary).converse(ask)

    def carry(self, message):
        self.carried += message.actions
        return msgspec.json.decode(msgspec.json.encode(message), type=Exchange)

    def fail(self, message, only=None, **fields):
        """Log an error that has no tag."""
        self.log(message, only, level="error", **fields)

    def act(self, member, call, by="ada", **params):
        """Make a person's call a moment later, and let the two talk."""
        self.pass_time(seconds=1)
        answer = member.api.post(call, by=by, **params)
        self.settle()
        return answer

    def pass_time(self, **span):
        """Move both clocks, and let neither take a step."""
        self.now += timedelta(**span)
        self.primary.now = self.now
        self.standby.now = self.now + self.standby_is_ahead

    def heal(self):
        self.is_cut = False
        for member in self.both:
            member.is_frozen = False
        self.skip(seconds=1)

    def run_alone(self, member):
        """Start the member with no `[pair]`, as it was before it had a peer."""
        member.announces_issues = True
        member.configure(SETTINGS.replace(_PAIR, "").replace("{name}", member.name))
        member.write("")
        member.collector = None
        super(type(member), member).open()
        member.step()

    def join(self, member):
        member.stop()
        member.announces_issues = True
        member.set_up()
        member.start()

    def back_up(self, member):
        with self._stores[member].reader() as rows:
            names = tables.columns(rows).keys() - {"format"}
            return {name: list(tables.read(rows, name)) for name in names}

    def put_back(self, member, backup):
        """Roll the store back, and leave no sign of that in it. An empty backup wipes it."""
        member.stop()
        store = self._stores[member]
        with store.transaction() as tx:
            for name in tables.columns(tx.rows).keys() - {"format"}:
                tx.rows.run(f"DELETE FROM {name}")
                for part in backup.get(name, ()):
                    tables.append(tx.rows, name, part)
        store.forget_state()
        member.open()


def issues_of(member):
    return {each["title"]: each for each in member.api.get("issues")["issues"]}


def issue_of(member, title):
    return issues_of(member)[title]


def lines_of(member, call, id):
    """Return what people have written on the timeline of an issue or an alert."""
    return [each["text"] for each in member.api.get(call, id=id)["timeline"] if each["by"]]
