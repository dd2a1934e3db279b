"""`tags.toml`: what each tag's failure puts at risk, and who owns it."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from swallowtail.config.ceiling import Ceiling
from swallowtail.config.rules import Rules
from swallowtail.config.values import Duration, Names, Regex, Section, Url, Values, checked_regex
from swallowtail.errors import suggest

MAX_TAG_LENGTH = 200
INFO = "info"
NEVER_LOSE_DATA = "never-lose-data"
NO_ERROR = "^$"  # as a `match_error`, for failures with no exception


class Domain(Section):
    description: str = ""
    """What a failure in this domain puts at risk."""
    loud: bool = False
    """Whether any failure alerts at once."""
    aliases: Names = ()
    """Other names that a tag's `domain` may use for this one."""
    owner: str | None = None
    """The owner of this domain's tags that name none."""


BUILT_IN_DOMAINS = {
    "fail-loudly": Domain(description="Someone must know now.", loud=True),
    NEVER_LOSE_DATA: Domain(
        description="Durable state is at stake. Swallowing is safe only while a retry heals it."
    ),
    "degrade-silently": Domain(description="The feature loses richness; data stays intact."),
    INFO: Domain(description="Not a failure."),
}


class FieldTest(Section):
    field: str
    equals: Values
    """A value, or a list of values."""


def _failure(value: object) -> object:
    if isinstance(value, FieldTest) or value in ("always", "never", None):
        return value
    if isinstance(value, dict) and set(value) == {"field", "equals"}:
        return FieldTest(field=str(value["field"]), equals=value["equals"])
    raise ValueError('must be "always", "never" or { field = "outcome", equals = "infra" }.')


_Failure = Annotated[Literal["always", "never"] | FieldTest | None, BeforeValidator(_failure)]


def _error_regex(pattern: str) -> str:
    return pattern if pattern == NO_ERROR else checked_regex(pattern)


_ErrorRegex = Annotated[str, AfterValidator(_error_regex)]


class Stopgap(Section):
    ref: str
    """The ticket for the root cause."""
    review_after_quiet: Duration = timedelta(days=30)


class Tag(Section):
    domain: str
    owner: str | None = None
    description: str | None = None
    runbook: Url | None = None
    entity: str | None = None
    """The field that names the thing being retried."""
    healed_by: str | None = None
    """Another tag whose success shows that a retry worked."""
    failure: _Failure = None
    """Overrides the usual test of whether a record is a failure."""
    match: Regex | None = None
    """Claims untagged records whose message matches."""
    match_error: _ErrorRegex | None = None
    """Claims only failures, and only if their "Type: text" matches. '^$' is for none."""
    stopgap: Stopgap | None = None
    ceiling: Ceiling | None = None
    """What `compare` allows a release."""
    rules: Rules = Rules()
    """This tag's changes to the rules."""

    @property
    def claims_records(self) -> bool:
        """Whether records get this tag though no code logs it."""
        return bool(self.match or self.match_error)


class Registry(Section):
    tags: dict[str, Tag] = {}
    domains: dict[str, Domain] = {}
    """More domains, or changes to the built-in ones."""

    @cached_property
    def all_domains(self) -> dict[str, Domain]:
        merged = dict(BUILT_IN_DOMAINS)
        for name, domain in self.domains.items():
            changes = domain.model_dump(exclude_unset=True)
            merged[name] = merged.get(name, domain).model_copy(update=changes)
        return merged

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {
            spelling.lower(): name
            for name, domain in self.all_domains.items()
            for spelling in (*domain.aliases, name)
        }

    @cached_property
    def loud_tags(self) -> frozenset[str]:
        return frozenset(
            tag for tag, domain in self.tag_domains.items() if self.all_domains[domain].loud
        )

    @cached_property
    def tag_domains(self) -> dict[str, str]:
        return {name: self._spellings[tag.domain.lower()] for name, tag in self.tags.items()}

    def domain_named(self, spelling: str) -> str | None:
        return self._spellings.get(spelling.lower())

    def domain_of(self, tag: str | None) -> str | None:
        return self.tag_domains.get(tag) if tag else None

    def tags_in(self, domain: str) -> list[str]:
        return [tag for tag, each in self.tag_domains.items() if each == domain]

    def entry(self, tag: str | None) -> Tag | None:
        return self.tags.get(tag) if tag else None

    def owner_of(self, tag: str | None) -> str:
        if tag is None or tag not in self.tags:
            return "default"
        return self.tags[tag].owner or self.all_domains[self.tag_domains[tag]].owner or "default"

    def mistakes(self) -> Iterator[str]:
        for name, domain in self.all_domains.items():
            for spelling in (*domain.aliases, name):
                if (other := self.domain_named(spelling)) != name:
                    yield f'domains "{name}" and "{other}" share the name "{spelling}". Keep one.'
        for name, tag in self.tags.items():
            if len(name.split()) != 1 or name != name.strip() or name[-1] in ":,.":
                yield (
                    f'tag "{name}" can never match, because a tag is one word with no final '
                    'punctuation. Rename it, and claim prose with match = "<regex>".'
                )
            if len(name) > MAX_TAG_LENGTH:
                yield f'tag "{name[:40]}..." is over {MAX_TAG_LENGTH} characters. Shorten it.'
            if self.domain_named(tag.domain) is None:
                hint = suggest(tag.domain, self._spellings)
                yield f'tag "{name}" has domain "{tag.domain}". {hint}'
            if tag.match_error == NO_ERROR and not tag.match:
                yield f'tag "{name}" would claim every failure with no exception. Add a "match".'
            if tag.healed_by and tag.healed_by not in self.tags:
                yield (
                    f'tag "{name}" has healed_by "{tag.healed_by}", which is not registered. '
                    f'Add [tags.{tag.healed_by}] with domain = "info".'
                )
