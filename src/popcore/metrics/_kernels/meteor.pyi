from popcore.metrics._kernels.base import MetricKernel
from popcore.metrics._kernels.gtm import SynonymTable

class MeteorKernel(MetricKernel):
    def __init__(
        self,
        alpha: float,
        beta: float,
        gamma: float,
        has_stems: bool,
        synonyms: SynonymTable | None,
    ) -> None: ...
