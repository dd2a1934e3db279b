"""Turns what each file says into tags, by the collector's own rules and the registry."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from swallowtail.audit.facts import (
    HOLE,
    Facts,
    LogCall,
    Message,
    first_word,
    has_only_fields,
    is_tag_shaped,
    names_a_failure,
)
from swallowtail.audit.results import Emission, Handler

if TYPE_CHECKING:
    from swallowtail.config.registry import Registry


class Resolver:
    def __init__(self, registry: "Registry", files: Iterable[Facts]) -> None:
        from swallowtail.config.values import compile_regex

        self._tags = registry.tags
        self._claims = {
            name: compile_regex(tag.match) for name, tag in registry.tags.items() if tag.match
        }
        self._constants: dict[str, str] = {}  # a hole for one that files disagree about
        for facts in files:
            for name, text in facts.constants.items():
                self._constants[name] = text if self._constants.get(name, text) == text else HOLE

    def resolve(self, path: str, facts: Facts) -> tuple[list[Handler], list[Emission]]:
        logged: list[tuple[LogCall, str]] = []
        tags: dict[int | None, list[str]] = defaultdict(list)  # by handler, as is `dynamic`
        dynamic: set[int | None] = set()
        for call in facts.calls:
            messages = [self._known(message, facts) for message in call.messages]
            for tag in dict.fromkeys(filter(None, map(self._tag, messages))):
                logged.append((call, tag))
                tags[call.handler].append(tag)
            if any(message.dynamic for message in messages):
                dynamic.add(call.handler)
        handlers = [
            Handler(
                path=path,
                line=catch.line,
                function=catch.function,
                kind=catch.kind,
                caught=catch.caught,
                swallows=catch.swallows,
                markers=catch.markers,
                tags=tuple(dict.fromkeys(tags[index])),
                dynamic=index in dynamic,
            )
            for index, catch in enumerate(facts.handlers)
        ]
        emissions = [_emit(tag, path, call, handlers) for call, tag in logged]
        return sorted(handlers, key=lambda handler: handler.line), emissions

    def _known(self, message: Message, facts: Facts) -> Message:
        """A constant is the file's own, or else one that has a single value in the whole scan."""
        if message.constant is None:
            return message
        text = facts.constants.get(message.constant, self._constants.get(message.constant, HOLE))
        return message if text == HOLE else Message(text, explicit=message.explicit)

    def _tag(self, message: Message) -> str | None:
        word = first_word(message.text)
        if word in self._tags:
            return word
        for tag, claim in self._claims.items():
            if message.text != HOLE and claim.search(message.text):
                return tag
        return word if _is_new_tag(word, message) else None


def _is_new_tag(word: str, message: Message) -> bool:
    if message.explicit and word == message.text:
        return bool(word) and word.isprintable()
    # In a sentence, a dotted word is a file or a function: "config.yaml is missing".
    in_prose = "." in word and not has_only_fields(message.text) and not names_a_failure(word)
    return is_tag_shaped(word) and not in_prose


def _emit(tag: str, path: str, call: LogCall, handlers: list[Handler]) -> Emission:
    handler = None if call.handler is None else handlers[call.handler]
    failure = call.failure or names_a_failure(tag)
    return Emission(tag, path, call.line, call.function, handler, failure)
