"""Single-thread speed of TER against sacreBLEU, on sentences and on documents."""

import pytest
import sacrebleu
from sacrebleu.tokenizers.tokenizer_ter import TercomTokenizer

from popcore.metrics import TER


@pytest.mark.parametrize(("lines_per_segment", "segment_count"), [(1, 1984), (20, 4)])
@pytest.mark.parametrize("is_batch", [True, False], ids=["batch", "single"])
def test_ter_speed(
    time_interleaved, check_result, data, lines_per_segment, segment_count, is_batch
):
    def read_segments(name):
        lines = (data / "translations" / "wmt22" / name).read_text("utf-8").splitlines()
        starts = range(0, segment_count * lines_per_segment, lines_per_segment)
        return [" ".join(lines[start : start + lines_per_segment]) for start in starts]

    hypotheses, references = read_segments("Online-A.txt"), read_segments("ref-A.txt")
    metric, peer_metric, results = TER(), sacrebleu.TER(), {}

    def run_popcore():
        if is_batch:
            results["actual"] = [metric.corpus(hypotheses, references)]
        else:
            results["actual"] = list(map(metric.sentence, hypotheses, references))

    def run_peer():
        TercomTokenizer.__call__.cache_clear()
        if is_batch:
            scores = [peer_metric.corpus_score(hypotheses, [references])]
        else:
            scores = map(peer_metric.sentence_score, hypotheses, ([text] for text in references))
        results["expected"] = [score.score for score in scores]

    seconds, peer_seconds = time_interleaved(
        run_popcore, run_peer, 3 if lines_per_segment == 1 else 1
    )
    assert results["actual"] == pytest.approx(results["expected"], abs=1e-9)
    target = 50 if is_batch else 1
    check_result(
        f"TER, {'batch' if is_batch else 'single'}, {lines_per_segment} lines, x sacreBLEU",
        peer_seconds / seconds,
        floor=150,
        target=target,
        note=f"{segment_count / seconds:,.0f} pairs/s",
    )
