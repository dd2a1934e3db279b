"""`swallow`: skip a step that fails, log one event that says so, and carry on.

This file imports only the standard library and stands alone, so an application may copy it.
It has three parts: `swallow` decides what to catch, `_Event` writes the record to any of three
kinds of logger, and `_Throttle` counts repeats.
"""

import atexit
import contextlib
import functools
import inspect
import json
import logging
import os
import re
import sys
import threading
import time
import traceback
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, ParamSpec, TypeVar, overload

_P = ParamSpec("_P")
_R = TypeVar("_R")
_Errors = type[BaseException] | tuple[type[BaseException], ...]

_SEVERITIES = {"debug": 5, "info": 9, "warning": 13, "error": 17, "critical": 21}  # OpenTelemetry's
_OWN_FIELDS = {"tag", "event", "error", "error_type", "exception", "exc_info", "occurrences"}
_RESERVED = {*_OWN_FIELDS, "self", "method_name", "message", "msg"}
_RECORD_ATTRIBUTES = {*vars(logging.LogRecord("", 0, "", 0, "", (), None)), "asctime"}
_MAX_KINDS = 8  # of error under one tag, each throttled apart; any more share one window
_MAX_CAUSES = 8
_MAX_TEXT = 4000


@dataclass(eq=False)
class Outcome:
    """How one guarded block ended."""

    error: BaseException | None = None

    @property
    def failed(self) -> bool:
        return self.error is not None


class swallow:
    """A context manager and decorator, sync and async, that logs `errors` under `tag`.

    `errors` defaults to `Exception`; cancellation and exit always pass. `logger` is from `logging`,
    structlog or OpenTelemetry. Repeats within `throttle` seconds become one counted record. A
    decorated function that fails returns `default`. Other keywords are the event's fields.
    """

    def __init__(
        self,
        tag: str,
        /,
        *errors: _Errors,
        logger: Any = None,
        level: str | int = "error",
        throttle: float | timedelta | None = None,
        default: Any = None,
        **fields: object,
    ) -> None:
        self._errors = tuple(c for e in errors for c in (e if isinstance(e, tuple) else [e]))
        if not isinstance(tag, str) or not tag.strip():
            raise TypeError('swallow() needs a tag first, as in swallow("sync_failed", OSError).')
        if not all(isinstance(c, type) and issubclass(c, BaseException) for c in self._errors):
            raise TypeError(f'swallow("{tag}") takes exception classes, then fields as key=value.')
        level = (logging.getLevelName(level) if isinstance(level, int) else level).lower()
        if level not in _SEVERITIES:
            raise ValueError(f'swallow("{tag}") needs a level among: {", ".join(_SEVERITIES)}.')
        self._event = _Event("_".join(tag.split()), logger, level, fields)
        seconds = throttle.total_seconds() if isinstance(throttle, timedelta) else throttle
        self._period = float(seconds or 0)
        self._default = default
        # Each open block's outcome, and the error that was already being handled when it began.
        # By thread and calling frame, which tell apart the tasks and generators that share a guard.
        self._open: dict[tuple[int, int], list[tuple[Outcome, BaseException | None]]] = {}

    @staticmethod
    def flush() -> None:
        """Log every held-back count now. This happens by itself at a normal exit."""
        _throttle.flush()

    def __enter__(self) -> Outcome:
        return self._enter(id(sys._getframe(1)))

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        return self._exit(id(sys._getframe(1)), error)

    async def __aenter__(self) -> Outcome:
        return self._enter(id(sys._getframe(1)))

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        return self._exit(id(sys._getframe(1)), error)

    @overload
    def __call__(
        self, function: Callable[_P, Coroutine[Any, Any, _R]]
    ) -> Callable[_P, Coroutine[Any, Any, _R | Any]]: ...
    @overload
    def __call__(self, function: Callable[_P, _R]) -> Callable[_P, _R | Any]: ...
    def __call__(self, function: Any) -> Any:
        if isinstance(function, staticmethod | classmethod):
            return type(function)(self(function.__func__))
        return functools.wraps(function)(self._wrapper(function))

    def _wrapper(self, function: Any) -> Callable[..., Any]:
        """A function of the same kind, because frameworks look at the kind."""

        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                result = function(*args, **kwargs)
                return self._await(lambda: result) if inspect.iscoroutine(result) else result
            return self._default

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await self._await(lambda: function(*args, **kwargs))

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            with self:
                return (yield from function(*args, **kwargs))
            return self._default

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            with self, contextlib.suppress(StopAsyncIteration):  # domain: info - its normal end
                async with contextlib.aclosing(function(*args, **kwargs)) as inner:
                    step = inner.asend(None)
                    while True:
                        item = await step
                        try:
                            step = inner.asend((yield item))
                        except GeneratorExit:
                            raise
                        except BaseException as error:  # domain: info - thrown on, as `yield from`
                            step = inner.athrow(error)

        if inspect.isasyncgenfunction(function):
            return async_generator
        if inspect.isgeneratorfunction(function):
            return generator
        return coroutine if inspect.iscoroutinefunction(function) else plain

    async def _await(self, start: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
        with self:
            return await start()
        return self._default

    def _enter(self, frame: int) -> Outcome:
        outcome = Outcome()
        key = (threading.get_ident(), frame)
        self._open.setdefault(key, []).append((outcome, sys.exception()))
        return outcome

    def _leave(self, frame: int) -> tuple[Outcome, BaseException | None]:
        key = (thread := threading.get_ident(), frame)
        if key not in self._open:  # an ExitStack changes frames, and a generator may change threads
            key = max(list(self._open)[::-1], key=lambda k: (k[1] == frame, k[0] == thread))
        entry = self._open[key].pop()
        if not self._open[key]:
            del self._open[key]
        return entry

    def _exit(self, frame: int, error: BaseException | None) -> bool:
        outcome, earlier = self._leave(frame)
        if error is None:
            return False
        outcome.error, rest = self._split(error)
        if outcome.error is None:
            return False
        self._report(outcome.error)
        if rest := rest or _displaced_exit(error, earlier):
            raise rest from rest.__cause__
        return True

    def _split(self, error: BaseException) -> tuple[BaseException | None, BaseException | None]:
        """What to swallow and what to pass on. A group divides as it does under `except*`."""
        if self._takes(error):
            return error, None
        if isinstance(error, BaseExceptionGroup):
            return error.split(lambda member: self._takes(member))  # 3.11 refuses a bound method
        return None, error

    def _takes(self, error: BaseException) -> bool:
        if isinstance(error, BaseExceptionGroup) and error.subgroup(CancelledError):
            return False
        ordinary = isinstance(error, Exception) and not isinstance(error, CancelledError)
        return ordinary and isinstance(error, self._errors or Exception)

    def _report(self, error: BaseException) -> None:
        with contextlib.suppress(Exception):  # domain: info - out of stack or memory: cannot log
            fields = {_key(key): _plain(value) for key, value in self._event.fields.items()}
            fields |= {"error_type": type(error).__name__, "error": _text(error)}
            event = replace(self._event, fields=fields)
            if self._period <= 0 or _throttle.admits(event.with_causes(error), self._period):
                event.log(error)


def _displaced_exit(error: BaseException, earlier: BaseException | None) -> BaseException | None:
    """The exit or cancellation that was under way in the block when its clean-up failed."""
    asyncio = sys.modules.get("asyncio")
    for _ in range(100):  # a chain can be made to loop
        if error.__suppress_context__ or error.__context__ is None or error.__context__ is earlier:
            break
        error = error.__context__
        if isinstance(error, KeyboardInterrupt | SystemExit):
            return error
        if asyncio and isinstance(error, asyncio.CancelledError):
            with contextlib.suppress(RuntimeError, AttributeError):  # domain: info - not in a task
                return error if asyncio.current_task().cancelling() else None
    return None


def _key(name: str) -> str:
    return f"{name}_" if name in _RESERVED else re.sub(r"[^\w.]", "_", name)


def _text(value: object) -> str:
    try:
        return str(value)[:_MAX_TEXT].encode("utf-8", "backslashreplace").decode()
    except Exception:  # domain: info - the rest of the event is still worth having
        return f"<unprintable {type(value).__name__}>"


def _plain(value: object) -> object:
    """A copy that every logger can write, and that keeps none of the caller's objects alive."""
    if value is None or type(value) in (bool, int):
        return value
    if isinstance(value, dict | list | tuple | float):
        with contextlib.suppress(Exception):  # domain: info - it is logged as text instead
            return json.loads(json.dumps(value, default=_text, allow_nan=False))
    return _text(value)


_this_thread = threading.local()


@dataclass
class _Event:
    tag: str
    logger: Any
    level: str
    fields: dict[str, object]

    def with_causes(self, error: BaseException) -> "_Event":
        """A count has no traceback, so it names the causes, where corruption may show."""
        chain = [error]
        for each in chain:
            inner = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
            cause = each.__cause__ if each.__suppress_context__ else each.__context__
            chain += filter(None, [*inner, cause][: 1 + _MAX_CAUSES - len(chain)])
        causes = "; ".join(f"{type(each).__name__}: {_text(each)}" for each in chain[1:])
        return replace(self, fields={"exception.cause": causes, **self.fields}) if causes else self

    def log(self, error: BaseException | None = None) -> None:
        nested = getattr(_this_thread, "logging", False)  # a log handler may use the guard too
        _this_thread.logging = True
        try:
            (self._to_stderr if nested else self._to_logger)(error)
        except Exception:  # domain: info - the event goes to stderr instead
            with contextlib.suppress(Exception):  # domain: info - nowhere is left to say it
                self._to_stderr(error)
        finally:
            _this_thread.logging = nested

    def _line(self) -> str:
        """The fields go in the message too, because most formatters drop `extra`."""
        words = [self.tag]
        for key, value in self.fields.items():
            text = value if isinstance(value, str) else json.dumps(value)
            bare = key != "error" and re.fullmatch(r"[\w./:@+-]+", text)
            words.append(f"{key}={text if bare else json.dumps(text, ensure_ascii=False)}")
        return " ".join(words)

    def _to_logger(self, error: BaseException | None) -> None:
        if self.logger is None or isinstance(self.logger, logging.Logger | logging.LoggerAdapter):
            self._to_stdlib(error)
        elif hasattr(type(self.logger), "emit"):
            self._to_opentelemetry(error)
        else:
            trace = {} if error is None else {"exc_info": error}
            getattr(self.logger, self.level)(self.tag, **self.fields, **trace)

    def _to_stdlib(self, error: BaseException | None) -> None:
        logger = self.logger or logging.getLogger("swallowtail.guard")
        if self.logger is None and logger.disabled:  # as `dictConfig` does unless told not to
            logger = logging.getLogger()
        depth, frame = 1, sys._getframe()  # the record names the first caller outside this file
        while frame.f_back and frame.f_globals is globals():
            depth, frame = depth + 1, frame.f_back
        trace = None if error is None else (type(error), error, error.__traceback__)
        level = getattr(logging, self.level.upper())
        log = functools.partial(logger.log, level, self._line(), exc_info=trace, stacklevel=depth)
        extra = {key: value for key, value in self.fields.items() if key not in _RECORD_ATTRIBUTES}
        try:
            log(extra={"tag": self.tag, **extra})
        except KeyError:  # domain: info - a record factory owns one of the names
            log()

    def _to_opentelemetry(self, error: BaseException | None) -> None:
        api = sys.modules.get("opentelemetry.logs") or sys.modules["opentelemetry._logs"]
        attributes = {key: value for key, value in self.fields.items() if value is not None}
        attributes["exception.type"] = attributes.pop("error_type")
        attributes["exception.message"] = attributes.pop("error")
        if error is not None:
            attributes["exception.stacktrace"] = "".join(traceback.format_exception(error))
        self.logger.emit(
            timestamp=time.time_ns(),
            severity_number=api.SeverityNumber(_SEVERITIES[self.level]),
            severity_text=self.level.upper(),
            body=self.tag,
            event_name=self.tag,
            attributes=attributes,
        )

    def _to_stderr(self, error: BaseException | None) -> None:
        trace = [] if error is None else traceback.format_exception(error)
        sys.stderr.write(f"{self.level.upper()}:swallowtail.guard:{self._line()}\n{''.join(trace)}")


@dataclass
class _Window:
    """The time in which one kind of error is only counted."""

    ends: float
    latest: _Event
    held: int = 0
    timer: threading.Timer | None = None


class _Throttle:
    """Belongs to the process, because `with swallow(...)` in a loop makes a new guard each time."""

    def __init__(self) -> None:
        self._exiting = False
        self.reset()

    def reset(self) -> None:
        self._lock = threading.RLock()  # a signal handler may use the guard while it is held
        self._releasing = threading.RLock()
        self._windows: dict[str, dict[object, _Window]] = {}
        self._hooked = False

    def admits(self, event: _Event, period: float) -> bool:
        """Whether to log `event` now. If not, it is counted, and the count is logged later."""
        # A new error, or another database, must not hide behind the one already reported.
        about = [event.fields.get(key) for key in ("error_type", "db", "database", "db_path")]
        said = f"{event.fields['error']} {event.fields.get('exception.cause')}"
        kind = (id(event.logger), str(about), re.sub(r"\d+", "", said))
        with self._lock:
            now, old = time.monotonic(), self._windows.get(event.tag, {})
            windows = {key: each for key, each in old.items() if each.held or now < each.ends}
            self._windows[event.tag] = windows
            key = kind if kind in windows or len(windows) < _MAX_KINDS else None
            if key not in windows or self._exiting:
                windows.setdefault(key, _Window(now + period, event))
                return True
            window = windows[key]
            if window.timer is None and not self._start_timer(window, window.ends - now):
                return True
            window.held, window.latest = window.held + 1, event
            return False

    def flush(self) -> None:
        with self._releasing, self._lock:  # first waits for a count that is being logged
            tags, self._windows = self._windows, {}
        for window in [window for windows in tags.values() for window in windows.values()]:
            self._release(window)

    def close(self) -> None:
        self._exiting = True
        self.flush()

    def _close_at_exit(self) -> None:
        if not self._hooked:
            self._hooked = True
            atexit.register(self.close)  # again, so as to run before the logger's own shutdown
            if util := sys.modules.get("multiprocessing.util"):  # its children skip `atexit`
                util.Finalize(None, self.close, exitpriority=100)

    def _start_timer(self, window: _Window, seconds: float) -> bool:
        self._close_at_exit()
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._release, [window])
        timer.daemon = True
        with contextlib.suppress(RuntimeError):  # domain: info - no thread, so nothing is held back
            timer.start()
            window.timer = timer
        return window.timer is not None

    def _release(self, window: _Window) -> None:
        with self._releasing:
            with self._lock:
                held, window.held, window.ends = window.held, 0, 0
            if window.timer:
                window.timer.cancel()
            if held:
                count = {"occurrences": held} if held > 1 else {}
                replace(window.latest, fields={**count, **window.latest.fields}).log()


_throttle = _Throttle()
atexit.register(_throttle.close)
if hasattr(os, "register_at_fork"):  # what is held at a fork is the parent's to report
    os.register_at_fork(after_in_child=_throttle.reset)
