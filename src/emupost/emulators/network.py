"""Multilayer perceptrons as plain arrays, evaluated with NumPy."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh": np.tanh,
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
}


SLOPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {"tanh": lambda a: 1 - a * a, "sigmoid": lambda a: a * (1 - a)}
"""Each activation's derivative, from its value."""


@dataclass(frozen=True)
class Network:
    """The mean of an ensemble of networks with one shape."""

    weights: list[np.ndarray]
    """For each layer, (member, inputs, outputs)."""
    biases: list[np.ndarray]
    """For each layer, (member, 1, outputs)."""
    activation: str

    def __call__(self, x: np.ndarray) -> np.ndarray:
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            x = ACTIVATIONS[self.activation](x @ weights + biases)
        return (x @ self.weights[-1] + self.biases[-1]).mean(axis=0)

    @classmethod
    def fit_lbfgs(
        cls,
        x: np.ndarray,
        targets: np.ndarray,
        *,
        seeds: Sequence[int],
        layers: Sequence[int],
        activation: str,
        **options: Any,
    ) -> Self:
        """One scikit-learn network per seed. `options` go to `MLPRegressor`."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPRegressor

        name = "logistic" if activation == "sigmoid" else activation
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the limit is the plan
            members = [
                MLPRegressor(
                    hidden_layer_sizes=layers,
                    activation=name,
                    solver="lbfgs",
                    max_fun=10**9,
                    random_state=seed,
                    **options,
                ).fit(x, targets[:, 0] if targets.shape[1] == 1 else targets)
                for seed in seeds
            ]
        return cls(
            [np.stack(layer) for layer in zip(*(member.coefs_ for member in members), strict=True)],
            [np.stack(layer)[:, None] for layer in zip(*(member.intercepts_ for member in members), strict=True)],
            activation,
        )
