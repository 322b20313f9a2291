"""The network of Schmit & Pritchard (2018): 2 x 30 sigmoid units, L-BFGS, 10^4 iterations.

The paper says no more. The scalings and the tolerance are our choices.
"""

import numpy as np

from emupost.emulators.network import Network
from emupost.emulators.surrogate import Surrogate, TrainingSet
from emupost.emulators.transforms import InputMap, OutputMap


def fit(data: TrainingSet, seed: int) -> Surrogate:
    inputs = InputMap.over(data.space.low, data.space.high, log=np.zeros(len(data.space), bool))
    outputs = OutputMap.standardising(data.y, log=np.full(data.y.shape[1], (data.y >= 0).all()), shift=np.array(1e-8))
    network = Network.fit_lbfgs(
        inputs(data.theta),
        outputs.targets(data.y),
        seeds=[seed],
        layers=(30, 30),
        activation="sigmoid",
        max_iter=10_000,
        tol=1e-9,
    )
    return Surrogate(inputs, network, outputs)
