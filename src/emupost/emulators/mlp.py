"""The default model: an ensemble of small tanh networks on natural scales."""

from emupost.digests import seed_from
from emupost.emulators.network import Network
from emupost.emulators.surrogate import Surrogate, TrainingSet
from emupost.emulators.transforms import InputMap, OutputMap, typical_size


def fit(data: TrainingSet, seed: int) -> Surrogate:
    low, high = data.space.low, data.space.high
    inputs = InputMap.over(low, high, log=(low > 0) & (high > 5 * low), steps=data.steps)
    outputs = OutputMap.standardising(data.y, log=(data.y >= 0).all(axis=0), shift=0.02 * typical_size(data.y))
    network = Network.fit_lbfgs(
        inputs(data.theta),
        outputs.targets(data.y),
        seeds=[seed_from(seed, member) for member in range(5)],
        layers=(24, 24),
        activation="tanh",
        max_iter=2000,
        tol=0,
        alpha=1e-3,
    )
    return Surrogate(inputs, network, outputs)
