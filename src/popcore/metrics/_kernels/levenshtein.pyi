from typing import final

import numpy as np
from numpy.typing import NDArray

from popcore.metrics._kernels.tokens import TokenBatch

@final
class BandedAligner: ...

def align_batch(
    hypotheses: TokenBatch, references: TokenBatch
) -> tuple[bytes, NDArray[np.int64]]: ...
