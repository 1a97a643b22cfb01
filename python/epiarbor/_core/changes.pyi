from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from epiarbor.runtime.arrays import Floats32, UInts32

Model = tuple[UInts32, UInts32, Floats32, Floats32, NDArray[np.int8], Floats32, tuple[float, float]]

def fit(model: Model, fits_limits: bool) -> list[Floats32]: ...
def posteriors(
    model: Model, parameters: Sequence[Floats32], noise: Floats32, threshold: float
) -> list[Floats32]: ...
