"""`unregistered`: a failing tag is not in the registry."""

from datetime import timedelta

from swallowtail.alerting.context import Context
from swallowtail.alerting.lifecycle import end_unless, fire, from_events
from swallowtail.model.events import Event

RULE = "unregistered"
_FORGOTTEN_AFTER = timedelta(days=30)


def on_failures(context: Context, tag: str, failures: list[Event]) -> None:
    summary = f"{tag} is failing and is not in the registry"
    fire(context, from_events(context, RULE, tag, summary, failures))


def on_config(context: Context) -> None:
    tags = context.config.registry.tags
    end_unless(context, RULE, lambda alert: alert.subject not in tags, "The tag is registered now.")


def review(context: Context) -> None:
    since = context.now - _FORGOTTEN_AFTER
    end_unless(context, RULE, lambda alert: alert.last_arrival > since, "It has stopped failing.")
