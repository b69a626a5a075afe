"""A simulated town with known causes, and a selection to apply to it."""

import numpy as np
import pandas as pd
from scipy import special


def town(n, seed, label="binary"):
    """`weekend` is no cause but goes with `dose`, so that one table cannot easily tell."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1.7, 1.7, (n, 4)), columns=["dose", "age", "weekend", "noise"])
    X = X.assign(weekend=0.8 * X.weekend + 0.6 * X.dose, ward=rng.choice(list("abc"), n))
    score = (1.5 * X.dose + 0.8 * X.age + 1.5 * (X.ward == "b") - 0.5).to_numpy()
    latent = score + rng.logistic(size=n)
    return (
        X,
        {"binary": latent > 0, "three": np.digitize(latent, [-1, 1]), "quantity": latent}[label],
        score,
    )


def picked(X, y, tie, seed=1):
    side = np.tanh(y / 2) if y.dtype.kind == "f" else 2 * y / y.max() - 1
    return np.random.default_rng(seed).random(len(y)) < special.expit(side * np.asarray(tie))
