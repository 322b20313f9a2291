"""A toy simulator: a power law in k that grows with time."""


def power(theta, z, k):
    spectrum = theta["amplitude"] * (k / 0.2) ** theta["slope"] / (1 + z)
    return {"power": spectrum, "variance": spectrum.sum()}
