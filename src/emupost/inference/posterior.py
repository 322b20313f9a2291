"""What the samplers need of a posterior, whether an emulator or the simulator is in its likelihood."""

from abc import ABC, abstractmethod

import numpy as np

from emupost.errors import EmupostError
from emupost.inference.data_model import OutputAt
from emupost.inference.likelihood import Likelihood
from emupost.inference.problem import Problem

_MOST_INTERPOLATION_ERROR = 0.5


class Posterior(ABC):
    """Points named `unit` are on the prior's unit cube; `theta` holds every parameter's value."""

    problem: Problem
    likelihood: Likelihood

    @abstractmethod
    def outputs(self, theta: np.ndarray) -> OutputAt: ...

    @abstractmethod
    def notes(self, best: np.ndarray) -> list[str]:
        """What a reader of the constraints should know, given the best fit."""

    def derived_outputs(self, theta: np.ndarray, seed: int) -> OutputAt:
        return self.outputs(theta)

    def error_against_noise(self, best: np.ndarray) -> float:
        return 0.0

    def check_interpolation(self, best: np.ndarray) -> None:
        """Verification interpolates the simulator too, so only this can see that its bins are too coarse."""
        theta, model = self.problem.prior.theta(best[None]), self.problem.model
        usual, other = self.nodes(theta), model.at_nodes(self.outputs(theta), in_log=True)
        sigma = np.sqrt(np.diag(self.likelihood.covariance(usual, theta)[0]))
        gap = np.linalg.norm(
            (self.likelihood.prediction(usual, theta) - self.likelihood.prediction(other, theta)) / sigma
        )
        if gap > _MOST_INTERPOLATION_ERROR:
            raise EmupostError(
                f"analyses.{self.problem.name}: the simulator's bins are too coarse for these data. Interpolating its "
                f"spectrum or its logarithm differs by {gap:.2g} sigma in all. Simulate on more bins or at the data's "
                "own k, or allow for this with model_error."
            )

    def nodes(self, theta: np.ndarray) -> np.ndarray:
        return self.problem.model.at_nodes(self.outputs(theta))

    def log_likelihood(self, unit: np.ndarray) -> np.ndarray:
        theta = self.problem.prior.theta(unit)
        return self.likelihood(self.nodes(theta), theta)

    def log_prior(self, unit: np.ndarray) -> np.ndarray:
        return self.problem.prior.log_density(unit)

    def log_density(self, unit: np.ndarray) -> np.ndarray:
        return self.log_likelihood(unit) + self.log_prior(unit)
