"""Cuts text from the logs down to what is safe to put in a message."""

from swallowtail.text import one_line, shorten


def clip(text: str, width: int) -> str:
    """One printable line of at most `width` characters."""
    return shorten(one_line(text[: width + 1]).encode(errors="backslashreplace").decode(), width)


def shorten_traceback(traceback: str, limit: int) -> str:
    """The last line, which names the error, and as many of the nearest frames as fit."""
    *frames, last = traceback.rstrip().replace("\r\n", "\n").expandtabs(4).split("\n")
    kept = [clip(last, limit * 2 // 3 if frames else limit)]
    left = limit - len(kept[0]) - len("…\n")
    for frame in reversed(frames):
        line = clip(frame, 200)
        left -= len(line) + 1
        if left < 0:
            kept.append("…")
            break
        kept.append(line)
    return "\n".join(reversed(kept))


def is_link(text: str) -> bool:
    """A web address with nothing in it that could end a link in any service's markup."""
    plain = text.isprintable() and not set(text) & set(" <>|`")
    return plain and text.startswith(("http://", "https://"))
