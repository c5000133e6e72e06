from popcore.core.analysis.classifier import LinearClassifier

PARSER_FIELDS: dict[str, int]

class TransitionModel:
    def __init__(self, classifier: LinearClassifier, left_mask: int, right_mask: int) -> None: ...
