"""Secrets that OpenTelemetry's attributes hold apart from their names are masked."""

import json

import pytest

from tests.support.reading import only


def stored(attributes):
    event = only(json.dumps({"level": "error", "event": "x_failed", **attributes}) + "\n")
    return json.loads(event.fields)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("db.query.parameter.0", "hunter2"),
        ("db.statement.parameters", "('hunter2',)"),
        ("db.postgresql.values", ["ann", "hunter2"]),
    ],
)
def test_the_bound_values_of_a_query_are_masked(key, value):
    assert stored({key: value})[key] == "[redacted]"


@pytest.mark.parametrize(
    ("route", "url", "expected"),
    [
        ("/hooks/<api_key>/run", "/hooks/k9/run?a=1", "/hooks/[redacted]/run?a=1"),
        ("u/<int:id>/<str:secret>/", "/app/u/7/k9/", "/app/u/7/[redacted]/"),
        ("/s/{access_token}", "http://shop/s/k9", "http://shop/s/[redacted]"),
        ("/s/:token", "/s/a8f3k2j4h5", "/s/[redacted]"),
        ("/s/:token", "http://rates/v1/euro", "http://rates/v1/euro"),
        ("/cart/{id}", "/cart/a8f3k2j4h5", "/cart/a8f3k2j4h5"),
    ],
)
def test_the_part_of_a_path_that_its_route_calls_a_secret_is_masked(route, url, expected):
    fields = stored({"http.route": route, "http.target": url})
    assert fields["http.target"] == expected
    assert fields["http.route"] == route
