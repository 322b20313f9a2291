"""What a chain says of each parameter: an interval, a limit, or nothing."""

import numpy as np

PERCENTILES = [2.5, 5, 16, 50, 84, 95, 97.5]
# A Gaussian falls to these shares of its peak at the ends of its 68% and 95% intervals.
_HIGH, _LOW = 0.61, 0.15


def constraint_kind(unit: np.ndarray, prior_share: np.ndarray) -> str:
    """`interval`, `lower_limit`, `upper_limit` or `unconstrained`.

    `unit` is where the samples lie in the prior's range, from 0 to 1, and `prior_share` the prior's mass below each.
    """
    against_prior = np.histogram(prior_share, 10, (0, 1))[0]
    if against_prior.min() > _HIGH * against_prior.max():
        return "unconstrained"
    # Densities between quantiles resolve a posterior however narrow it is.
    peak = 0.05 / np.diff(np.quantile(unit, np.linspace(0, 1, 21))).min()
    at_low, at_high = 0.02 / np.maximum([np.quantile(unit, 0.02), 1 - np.quantile(unit, 0.98)], 1e-300) / peak
    if at_high > _HIGH and at_low < _LOW:
        return "lower_limit"
    return "upper_limit" if at_low > _HIGH and at_high < _LOW else "interval"
