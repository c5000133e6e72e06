"""N-best reranking, and minimum error rate training of its weights.

>>> from popcore.rerank import Reranker
>>> Reranker("en").best(["she has write a book", "she has written a book"], [-1.0, -1.0])
'she has written a book'
"""

from popcore.rerank.features import FEATURES
from popcore.rerank.generated import rerank_sequences
from popcore.rerank.ranking import Ranking
from popcore.rerank.reranker import Reranker
from popcore.rerank.tuning import Tuning, tune
from popcore.rerank.weights import Weights

__all__ = ["FEATURES", "Ranking", "Reranker", "Tuning", "Weights", "rerank_sequences", "tune"]
