"""The default model: an ensemble of small networks on natural scales, each trained to convergence."""

import numpy as np

from emupost.emulators import marquardt
from emupost.emulators.network import Network
from emupost.emulators.surrogate import Surrogate, TrainingSet
from emupost.errors import EmupostError
from emupost.study.emulators import ModelSpec

_DECAY = 0.003
_MOST_WEIGHTS = 5000  # each step factorises a matrix of this size


def _shape(runs: int, bins: int) -> tuple[list[int], int, int]:
    """The layers, members and iterations. Few runs gain most from averaging, and many from a wide last layer."""
    size = np.log10(runs)
    if bins == 1:
        return [12, round(np.interp(size, [2, 4], [10, 20]))], round(np.interp(size, [2, 4], [5, 1])), 60
    first, last, members, iterations = (
        round(np.interp(size, [2, 3, 4, 4.5], column))
        for column in ([18, 12, 16, 16], [18, 48, 64, 64], [8, 4, 2, 1], [50, 130, 110, 80])
    )
    return [first, last], members, iterations


def fit(data: TrainingSet, options: ModelSpec, seed: int) -> Surrogate:
    inputs, outputs = data.natural_scales()
    layers, members, iterations = _shape(*data.y.shape)
    layers, activation = options.layers or layers, options.activation or "tanh"
    if (weights := np.dot(np.add([len(data.space), *layers[:-1]], 1), layers)) > _MOST_WEIGHTS:
        raise EmupostError(
            f"Those layers have {weights} weights, and mlp takes {_MOST_WEIGHTS}. Use fewer, or model: paper."
        )
    x, y, rng = inputs(data.theta), outputs.targets(data.y), np.random.default_rng(seed)
    trained = [
        marquardt.train(
            x,
            y,
            layers=layers,
            activation=activation,
            iterations=options.iterations or iterations,
            decay=_DECAY,
            rng=rng,
        )
        for _ in range(members)
    ]
    return Surrogate(inputs, Network.mean_of(trained, activation), outputs)
