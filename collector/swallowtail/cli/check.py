"""`check`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from swallowtail.cli.options import ConfigOption
from swallowtail.cli.output import say
from swallowtail.clock import format_duration
from swallowtail.errors import ConfigError
from swallowtail.text import plural

if TYPE_CHECKING:
    from swallowtail.config import Config
    from swallowtail.config.receivers import AnyReceiver


def check(
    tag: Annotated[
        list[str] | None,
        typer.Option("--tag", metavar="TAG", help="Show who would hear of this tag."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Check the configuration and the registry. Nothing is sent."""
    from swallowtail.config import ConfigFiles, custom_rules
    from swallowtail.notify.receivers import problems

    files = ConfigFiles.at(config)
    loaded = files.load()
    receivers = loaded.settings.receivers
    mistakes = [
        f"receivers.{name}: {problem}"
        for name, settings in receivers.items()
        for problem in problems(settings, loaded)
    ]
    mistakes += custom_rules.mistakes(loaded.settings.custom_rules, loaded.registry)
    if mistakes:
        raise ConfigError("\n".join(f"{files.path.name}: {each}" for each in mistakes))
    if not files.path.exists():
        say(f"There is no {files.path.name} here, so the defaults apply. Try `swallowtail init`.")
    for warning in (
        *loaded.warnings(),
        *_unheard(loaded),
        *_dead_links(loaded),
        *_of_reading(loaded),
    ):
        say(f"Warning: {warning}")
    counts = (
        (len(loaded.sources), "source"),
        (len(loaded.registry.tags), "tag"),
        (len(receivers), "receiver"),
    )
    print("The configuration is valid: " + ", ".join(plural(*each) for each in counts) + ".")
    for name in tag or ():
        print("\n".join(_route(loaded, name)))


def _unheard(config: "Config") -> Iterator[str]:
    receivers = config.settings.all_receivers
    unheard = [
        tag
        for tag in sorted(config.registry.loud_tags)
        if all(
            receivers[n].type == "terminal"
            for n in config.owner(config.registry.owner_of(tag)).receivers
        )
    ]
    if unheard:
        yield (
            f"These loud tags reach only the terminal, which wakes nobody: {', '.join(unheard)}. "
            'Add a receiver, and name it in their owner\'s "notify".'
        )


def _dead_links(config: "Config") -> Iterator[str]:
    from swallowtail.alerting.reports import dashboard_url
    from swallowtail.config.values import is_loopback

    link = dashboard_url(config)
    remote = [name for name, each in config.settings.receivers.items() if _is_remote(each)]
    if remote and is_loopback(urlsplit(link).hostname or ""):
        yield (
            f"Messages to {', '.join(remote)} will link to {link}, which a phone cannot open. "
            'Set "public_url" under [dashboard].'
        )


def _is_remote(receiver: "AnyReceiver") -> bool:
    """Only a webhook on this machine can be assumed to be read on this machine."""
    from swallowtail.config.values import is_loopback

    if receiver.type == "webhook":
        return not is_loopback(urlsplit(receiver.url.get_secret_value()).hostname or "")
    return receiver.type != "terminal"


def _of_reading(config: "Config") -> Iterator[str]:
    from swallowtail.classify.claims import Claims
    from swallowtail.parsing.needles import regex_needles
    from swallowtail.sources.discovery import Wanted, discover

    patterns = Claims(config.registry).message_patterns
    for regex in (*patterns, *(each.pattern for each in config.settings.signatures)):
        if regex_needles(regex) is None:
            yield (
                f"The regex {regex!r} requires no fixed text, so every line must be parsed, which "
                "is several times slower. Make it require a word."
            )
    matched = discover(Wanted(config.sources, ours=config.own_paths), ()).matched
    for pattern in (pattern for source in config.sources for pattern in source.paths):
        if pattern not in matched:
            yield f"{pattern} matches no file yet."


def _route(config: "Config", tag: str) -> Iterator[str]:
    from swallowtail.config.registry import NEVER_LOSE_DATA
    from swallowtail.model.alerts import RANK

    registry, rules = config.registry, config.rules_for(tag)
    domain, name = registry.domain_of(tag), registry.owner_of(tag)
    yield f"\n{tag}: {domain or 'not in the registry'}, owned by {name}"
    applies = {
        "loud": tag in registry.loud_tags,
        "not-healing": domain == NEVER_LOSE_DATA,
        "unregistered": domain is None,
    }
    owner, receivers = config.owner(name), config.settings.all_receivers
    for rule_name in (*applies, "corruption", "corruption-repeat", "degrading", "persistent"):
        rule = rules.named(rule_name)
        if rule and rule.enabled and applies.get(rule_name, True):
            takers = [
                n for n in owner.notify if RANK[receivers[n].min_severity] <= RANK[rule.severity]
            ]
            route = ", ".join(takers or ["terminal"])
            route += " in the daily digest" if rule.severity == "info" else " at once"
            for rung in owner.ladder if rule.severity == "critical" else ():
                route += f"; {', '.join(rung.notify)} after {format_duration(rung.after)}"
            yield f"  {rule_name} ({rule.severity}): {route}"
