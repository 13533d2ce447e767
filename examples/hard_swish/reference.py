import numpy as np


def reference(x):
    return x * np.clip(x / 6 + 0.5, 0, 1)
