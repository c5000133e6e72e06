"""Fit a language's fluency weights on minimal pairs, and on variants of held-out sentences."""

import argparse
import random
import re
from pathlib import Path

import minimal_pairs
import numpy as np
import pandas as pd
import variants
from scipy.optimize import minimize

import popcore
from popcore.formats.corpus.reader import CorpusReader, get_document_text
from popcore.scoring.scorer import get_pipeline
from popcore.training.corpus import Corpus

# The standard deviation of a Gaussian prior on each weight. Repeats and junk are separable, so
# without it their weights would grow until "very very" or one rare name outweighed a sentence.
GRAMMAR_PRIORS = {"class_log_prob": 2, "repeat_count": 15, "pairing": 0.5, "arc_log_ratio": 2}
JUNK_PRIORS = {
    "unknown_count": 1.5,
    "spelling_log_prob": 0.06,
    "foreign_count": 0.5,
    "oov_excess": 40,
}
GRAMMAR_PRIOR_STRENGTH, JUNK_PRIOR_STRENGTH = 0.005, 0.002
# The unigram weight is minus the n-gram weight, so that word frequency cancels out.
CONTEXT_WEIGHTS = {"ngram_log_prob": 1.0, "unigram_log_prob": -1.0}
# Chosen with ratings of fluency in view, where the variants and pairs barely prefer any value.
CHOSEN_WEIGHTS = {"en": {"class_log_prob": 1.1}, "ko": {"arc_log_ratio": 1.5}}
SAMPLE_SIZE = 2400


def compute_terms(scorer, texts):
    """Compute each text's value (row) of each term (column), divided by its tokens."""
    return pd.DataFrame(get_pipeline(scorer).compute_fluency_terms(scorer.encode(texts)))


def compute_scores(terms, weights):
    return (terms[list(weights)] @ pd.Series(weights)).to_numpy()


def fit_logistic(differences, fixed_weights, priors, strength, slope=None):
    """Fit the weights in `priors` that make each row of `differences` most surely positive.

    Returns:
        The fixed and the fitted weights, and the logistic slope, which is fitted unless given.
    """
    scales = {term: scale for term, scale in priors.items() if term not in fixed_weights}
    offsets = compute_scores(differences, fixed_weights)
    scaled = (differences[list(scales)] * pd.Series(scales)).to_numpy()

    def compute_loss(parameters):
        weights = parameters[1:]
        margins = (slope or parameters[0]) * (offsets + scaled @ weights)
        return np.logaddexp(0, -margins).mean() + strength * weights @ weights

    fitted_slope, *weights = minimize(compute_loss, [1.0] + [0.0] * len(scales)).x
    fitted = {term: weight * scales[term] for term, weight in zip(scales, weights, strict=True)}
    return fixed_weights | fitted, slope or fitted_slope


def sample_sentences(corpora):
    """Return a list of sentences of 4 to 30 words from each corpus, `SAMPLE_SIZE` in all."""
    rng, samples, size = random.Random(0), [], SAMPLE_SIZE // len(corpora)
    for corpus in corpora:
        sentences = dict.fromkeys(
            sentence
            for document in Corpus(corpus, None, CorpusReader(), False).read("sampling")
            for sentence in re.split(r"\n|(?<=[.?!])\s+", get_document_text(document))
            if 4 <= len(sentence.split()) <= 30
        )
        samples.append(rng.sample(list(sentences), min(len(sentences), size)))
    return samples


def fit_length_weights(scorer, samples, weights):
    """Return the weights that remove the trend with length within each sample, and the mean.

    Fitted on variants, they would reward length. Fitted across samples, they would follow register.
    """
    terms = pd.concat([compute_terms(scorer, s) for s in samples], keys=range(len(samples)))
    centered = terms - terms.groupby(level=0).transform("mean")
    slope = np.polyfit(centered.sentence_count, compute_scores(centered, weights), 1)[0]
    mean = compute_scores(terms, weights | {"sentence_count": -slope}).mean()
    return {"sentence_count": -slope, "token_count": -mean}


def fit_weights(model, samples, treebank=None, synonyms=None):
    """Return the weight of each term for `model`, whose corpus must not contain `samples`."""
    scorer = popcore.load(model)
    rows = variants.generate_variants(model, [s for sample in samples for s in sample], synonyms)
    rows += minimal_pairs.generate_pairs(scorer.language, "fit", treebank)
    types, originals, corrupted = zip(*rows, strict=True)
    differences = compute_terms(scorer, originals) - compute_terms(scorer, corrupted)
    is_junk = np.isin(types, variants.JUNK_TYPES)

    weights = CONTEXT_WEIGHTS | CHOSEN_WEIGHTS.get(scorer.language, {})
    weights, slope = fit_logistic(
        differences[~is_junk], weights, GRAMMAR_PRIORS, GRAMMAR_PRIOR_STRENGTH
    )
    weights, _ = fit_logistic(
        differences[is_junk], weights, JUNK_PRIORS, JUNK_PRIOR_STRENGTH, slope
    )
    weights |= fit_length_weights(scorer, samples, weights)
    return {term: round(float(weight), 2) for term, weight in weights.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model's path, or a starter model's name")
    parser.add_argument("corpora", nargs="+", type=Path, help="text that the model did not count")
    parser.add_argument("--treebank", type=Path, help="a training split, for minimal pairs")
    parser.add_argument("--synonyms", type=Path, help="default: Debian's WordNet, or a Korean list")
    arguments = parser.parse_args()
    samples = sample_sentences(arguments.corpora)
    print(fit_weights(arguments.model, samples, arguments.treebank, arguments.synonyms))


if __name__ == "__main__":
    main()
