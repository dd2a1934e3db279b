"""What the three applications do. None of them knows of Swallowtail."""

from opentelemetry import trace

tracer = trace.get_tracer("shop")


@tracer.start_as_current_span("price")
def price(items):
    return 100 / len(items)


def check_out():
    with tracer.start_as_current_span("check out"):
        return price([])
