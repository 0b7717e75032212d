import numpy as np
from numpy.typing import NDArray

def as_host_array(source: object, name: object) -> NDArray[np.generic]: ...
