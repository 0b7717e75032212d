from typing import final

import numpy as np
from numpy.typing import NDArray

@final
class ImportedTensor: ...

@final
class Reader: ...

def as_host_array(source: object, name: object) -> NDArray[np.generic]: ...
