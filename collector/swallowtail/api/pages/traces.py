"""An event's trace as an issue's page shows it, with each frame's code and its link."""

from collections.abc import Sequence
from itertools import pairwise

import msgspec

from swallowtail.api.events import events_out
from swallowtail.classify.origins import bounded_stack
from swallowtail.common.text import shorten
from swallowtail.config import Config
from swallowtail.config.repositories import Repository
from swallowtail.model.answers.issue_pages import ShownError, ShownEvent, ShownFrame, SourceLink
from swallowtail.model.events import Event, Origin
from swallowtail.model.stacks import StackFrame
from swallowtail.parsing.stacks import origin_of, python

_LONGEST_CODE = 300  # characters
_JVM_SOURCES = (".java", ".kt", ".scala", ".groovy")


def shown_event(config: Config, event: Event) -> ShownEvent:
    """Return an event with its trace, and with links to the code where a repository has it."""
    repositories = config.settings.repositories
    site_link = None
    if event.site:
        site = msgspec.json.decode(event.site, type=Origin)
        handler = StackFrame(site.path, site.line, site.function, in_app=True)
        site_link = _source_link(handler, event, repositories)
    (out,) = events_out([event], config)
    return ShownEvent(event=out, trace=_shown_trace(event, repositories), site_link=site_link)


def _shown_trace(event: Event, repositories: Sequence[Repository]) -> list[ShownError]:
    """Return the outermost error and then its causes, each with its innermost frame first."""
    errors = bounded_stack(event.traceback) or []
    origin = origin_of(errors)
    code = _code_by_place(event.traceback or "")

    def shown(frame: StackFrame) -> ShownFrame:
        return ShownFrame(
            frame=frame,
            # The origin stands in for the application's frames where a trace has none.
            is_open=frame.in_app or frame == origin,
            code=code.get((frame.path, frame.line)),
            link=_source_link(frame, event, repositories),
        )

    return [
        ShownError(error.type, error.message, [shown(frame) for frame in reversed(error.frames)])
        for error in errors
    ]


def _source_link(
    frame: StackFrame, event: Event, repositories: Sequence[Repository]
) -> SourceLink | None:
    """Return the link to a frame's line, in the first repository that has its file."""
    deployed = _deployed_path(frame)
    if deployed is None:
        return None
    for repository in repositories:
        path = repository.own_path(deployed, in_app=frame.in_app)
        if path and repository.serves(event.service):
            return SourceLink(path, repository.address(path, frame.line, event.version))
    return None


def _deployed_path(frame: StackFrame) -> str | None:
    """Return a frame's path. The JVM prints only the file's name, and its package is its folder."""
    if frame.path and frame.module and frame.path.endswith(_JVM_SOURCES):
        package = frame.module.split(".")[:-1]
        return "/".join([*package, frame.path])
    return frame.path


def _code_by_place(traceback: str) -> dict[tuple[str | None, int | None], str]:
    """Return the line of code that Python prints under each frame, by its path and number."""
    lines = [line[python.margin_width(line) :] for line in traceback.split("\n")]
    code = {}
    for line, following in pairwise(lines):
        frame = following.startswith("    ") and python.read_frame(line)
        if frame:
            code[frame.path, frame.line] = shorten(following.strip(), _LONGEST_CODE)
    return code
