"""A model's surface forms, as the lexicon of a speech decoder."""

from popcore.decode.english_forms import IRREGULAR_AND_STOP_WORDS, iter_inflections
from popcore.scoring.scorer import Scorer

_MAX_INFLECTED_KEY_COUNT = 30_000
# In nats, relative to the key. Just below the spelling cost of a misinflection such as `goed`.
_MAX_INFLECTION_COST = 4.5
_MAX_WORD_COUNT = 200_000


def score_unigrams(scorer: Scorer, words: list[str]) -> dict[str, float]:
    """Return the log probability of each of `words`, without context or a sentence end."""
    scores = scorer.advance_many(scorer.start("unigram"), words).tolist()
    return dict(zip(words, scores, strict=True))


def sort_by_score(scores: dict[str, float]) -> list[str]:
    """Return the words by descending score, with ties in alphabetical order."""
    return sorted(sorted(scores), key=scores.__getitem__, reverse=True)


def list_words(scorer: Scorer, max_count: int = _MAX_WORD_COUNT) -> list[str]:
    """List the words that a model knows, for a decoder's lexicon.

    These are its alphabetic keys. English adds stop words, contractions, irregular forms, and the
    possessives of frequent keys, and their regular inflections that the model scores like the key.

    Args:
        scorer: A scorer whose model has the feature "order".
        max_count: The maximum number of words.

    Returns:
        Distinct lower-case words, in descending order of their `unigram` score.

    Raises:
        ValueError: `max_count` is not positive.
        ModelError: The model has no n-gram counts, or no compiled analyser.
    """
    if max_count < 1:
        raise ValueError(f"max_count must be positive, got {max_count}")
    keys = [key for key in scorer.keys() if key.replace("'", "").isalpha()]  # noqa: SIM118
    scores = score_unigrams(scorer, keys)
    if scorer.language == "en":
        frequent_keys = [key for key in sort_by_score(scores) if len(key) > 1]
        del frequent_keys[_MAX_INFLECTED_KEY_COUNT:]
        pairs = [(key, form) for key in frequent_keys for form in iter_inflections(key)]
        form_scores = score_unigrams(scorer, [form for _, form in pairs])
        scores |= {
            form: form_scores[form]
            for key, form in pairs
            if scores[key] - form_scores[form] < _MAX_INFLECTION_COST
        }
        possessives = [f"{key}'s" for key in frequent_keys]
        scores |= score_unigrams(scorer, possessives + IRREGULAR_AND_STOP_WORDS)
    return sort_by_score(scores)[:max_count]
