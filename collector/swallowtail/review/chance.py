"""Whether a count of failures is more than chance would give."""

from math import erfc, exp, lgamma, log, log1p, sqrt

_UNLIKELY = 0.01
_EXACT_UP_TO = 2000  # past this the normal curve is as good, and takes no time


def above_expected(seen: int, expected: float) -> bool:
    """A one-sided Poisson test."""
    if seen <= expected:
        return False
    if expected <= 0:
        return True
    if seen > _EXACT_UP_TO:
        return _normal_tail(seen, expected, expected) < _UNLIKELY
    fewer = sum(exp(n * log(expected) - expected - lgamma(n + 1)) for n in range(seen))
    return 1 - fewer < _UNLIKELY


def above_other(seen: int, hours: float, other: int, other_hours: float, times: float = 1) -> bool:
    """Whether one rate is over `times` another, allowing for the noise in both counts.

    If it were exactly that, each failure would fall on this side by the toss of a weighted coin.
    """
    total, share = seen + other, times * hours / (times * hours + other_hours)
    if seen <= total * share or not 0 < share < 1:
        return False
    if seen > _EXACT_UP_TO and other > _EXACT_UP_TO:
        return _normal_tail(seen, total * share, total * share * (1 - share)) < _UNLIKELY
    if seen <= other:
        return 1 - _binomial_below(seen, total, share) < _UNLIKELY
    return _binomial_below(other + 1, total, 1 - share) < _UNLIKELY


def _binomial_below(count: int, total: int, share: float) -> float:
    def ways(n: int) -> float:
        return lgamma(total + 1) - lgamma(n + 1) - lgamma(total - n + 1)

    return sum(exp(ways(n) + n * log(share) + (total - n) * log1p(-share)) for n in range(count))


def _normal_tail(seen: int, mean: float, variance: float) -> float:
    return erfc((seen - 0.5 - mean) / sqrt(2 * variance)) / 2
