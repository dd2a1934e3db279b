"""`[traces]`: the addresses that it takes, and the ids that it links."""

import pytest
from pydantic import ValidationError

from swallowtail.config.traces import Traces


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://jaeger.test/trace/", "needs {trace_id}"),
        ("https://{trace_id}.test/", "choose the host"),
        ("https://ida:secret@jaeger.test/{trace_id}", "every message would show"),
        ("javascript:alert('{trace_id}')", "not a web address"),
    ],
)
def test_a_wrong_address_is_refused_with_its_cause(url, cause):
    with pytest.raises(ValidationError, match=cause):
        Traces(url=url)


def test_only_a_plain_id_is_linked():
    traces = Traces(url="https://tempo.test/?q=%7Btrace_id%7D&from=now")
    assert traces.address("Root=1-5e") == "https://tempo.test/?q=Root%3D1-5e&from=now"
    for id in ("..", "a/b", "a&b", "a b", "a\n", "<b>", "[redacted]", "a" * 101):
        assert traces.address(id) is None, id
