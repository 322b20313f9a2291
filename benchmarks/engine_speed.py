"""Milliseconds per point and redshift on one core, over the prior, with the fields already loaded."""

import numpy as np
import scipy.fft

from benchmarks.common import Figure, draw, mean_seconds, reionisation, simulator_of

BOXES = [(64, 125, 192, 12), (128, 250, 384, 6), (256, 500, 512, 2)]  # HII_DIM, BOX_LEN, DIM, points per redshift


def measure():
    rng = np.random.default_rng(2018)
    for cells, length, fine, size in BOXES:
        box = {"HII_DIM": cells, "BOX_LEN": length, "DIM": fine}
        study = reionisation(settings=box)
        fast, stock = simulator_of(study), simulator_of(reionisation(settings=box, engine="stock"))
        times = []
        for z in study.simulator.redshifts:
            points = draw(study, size, rng)
            noise = rng.random((cells,) * 3, np.float32)
            times.append(
                [
                    mean_seconds(fast.start([z]), points * 10),
                    mean_seconds(stock.start([z]), points),
                    mean_seconds(scipy.fft.rfftn, [noise] * 5 * size),
                ]
            )
        ours, theirs, fft = 1e3 * np.mean(times, axis=0)
        yield Figure(f"{cells}^3 cells, {length} Mpc", ours, "stock 21cmFAST", theirs)
        yield Figure("", ours, "one bare FFT", fft)
