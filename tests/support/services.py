"""Loopback stand-ins for hosted services, each refusing what the real one refuses."""

from urllib.parse import parse_qs, urlsplit

from tests.support.servers import Inbox, Reply


def units(text):
    return len(text.encode("utf-16-le")) // 2


class Slack(Inbox):
    def answer(self, request):
        blocks = request.json["blocks"]
        if len(blocks) > 50 or not all(0 < len(block["text"]["text"]) <= 3000 for block in blocks):
            return Reply(400, body="invalid_blocks")
        return Reply(body="ok")


class Discord(Inbox):
    def answer(self, request):
        if not 0 < units(request.json["content"]) <= 2000:
            return Reply(400, body={"code": 50035, "message": "Invalid Form Body"})
        waits = parse_qs(urlsplit(request.path).query).get("wait") == ["true"]
        return Reply(body={"id": "1"}) if waits else Reply(204)


class Telegram(Inbox):
    def answer(self, request):
        body = request.json
        size = units(body["text"])
        ends = [entity["offset"] + entity["length"] for entity in body["entities"]]
        if not 0 < size <= 4096:
            return Reply(400, body={"ok": False, "description": "Bad Request: message is too long"})
        if "parse_mode" in body or len(ends) > 100 or max(ends, default=0) > size:
            return Reply(400, body={"ok": False, "description": "Bad Request: bad entities"})
        return Reply(body={"ok": True, "result": {}})


class PagerDuty(Inbox):
    """`pages` holds the state under each dedup_key, and `woken` each page as it is opened."""

    def __init__(self, clock):
        super().__init__()
        self.pages = {}
        self.woken = []
        self._clock = clock
        self._calls = []

    def answer(self, request):
        now = self._clock()
        self._calls = [then for then in self._calls if (now - then).total_seconds() < 60] + [now]
        if len(self._calls) > 120:
            return Reply(429)
        if len(request.body) > 512_000 or not self._is_valid(request.json):
            return Reply(400, body={"message": "Event object is invalid"})
        self._apply(request.json["event_action"], request.json["dedup_key"])
        return Reply(202, body={"status": "success"})

    def _is_valid(self, event):
        payload = event.get("payload", {})
        return (
            len(event["routing_key"]) == 32
            and 0 < len(event["dedup_key"]) <= 255
            and (
                event["event_action"] in ("acknowledge", "resolve")
                or (
                    0 < len(payload["summary"].encode()) <= 1024
                    and payload["source"]
                    and payload["severity"] in ("critical", "error", "warning", "info")
                )
            )
        )

    def _apply(self, action, key):
        is_open = self.pages.get(key, "resolved") != "resolved"
        if action == "trigger" and not is_open:
            self.pages[key] = "triggered"
            self.woken.append(key)
        elif action != "trigger" and is_open:
            self.pages[key] = {"acknowledge": "acknowledged", "resolve": "resolved"}[action]
