# my_generator.py
import numpy as np

from hetreg.data.sample import add_noise


def steps(rng, n, jump=1.0, errors="t3"):
    """A step at x = 0, with three times the noise on its right."""
    X = rng.uniform(-1, 1, size=(n, 1))
    is_right = X[:, 0] > 0
    signal = jump * is_right
    scale = np.where(is_right, 0.6, 0.2)
    return add_noise(rng, X, signal, scale, errors, parameters={"step_height": jump})
