import numpy as np


def reference(x):
    return x / (1 + np.abs(x.astype(np.float64)))
