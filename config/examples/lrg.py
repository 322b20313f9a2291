"""From the linear matter spectrum to that of galaxies, as Tegmark et al. (2006) fit it. k is in h/Mpc."""


def galaxies(k, power, theta):
    return theta["b"] ** 2 * power * (1 + theta["Q"] * k**2) / (1 + 1.4 * k)
