"""An analyser's accuracy on gold keys, heads and chunks, measured through the public API."""

import json
import re
from bisect import bisect
from collections import Counter
from itertools import groupby, islice

from popcore import read_conllu
from popcore.formats.lines import LineReader

VERB_TAGS = {"VV", "VA", "VX", "VCN"}
NOUN_TAGS = {"NNG", "NNP", "NNB", "NR", "NP"}
CONTENT_TAGS = VERB_TAGS | NOUN_TAGS | {"MM", "MAG", "IC", "XR", "XPN", "SL", "SH", "SN"}


def get_gold_key(morphemes):
    """Derive a word's first key from its (form, tag) morphemes, as in docs/scores.md."""
    while morphemes and morphemes[0][1].startswith("S") and morphemes[0][1] not in CONTENT_TAGS:
        morphemes = morphemes[1:]
    key = ""
    for form, tag in morphemes:
        if tag in VERB_TAGS:
            return key or (form[:-1] if len(form) >= 3 and form.endswith("하") else form + "다")
        is_suffix = tag == "XSN" and key and form not in ("들", "님", "씩", "쯤")
        if not (is_suffix or tag in CONTENT_TAGS or tag.startswith("MM")):
            break
        key += form
    return None if key in ("", "및", "또는", "혹은", "또한", "즉") else key.lower()


def read_klue_sentences(path):
    """Yield each sentence as a list of (word, morphemes)."""
    sentence = []
    for _, line in [*LineReader(path), (0, "")]:
        if line and not line.startswith("##"):
            _, word, forms, tags, *_ = line.split("\t")
            sentence.append((word, list(zip(forms.split(), tags.split("+"), strict=False))))
        elif sentence:
            yield sentence
            sentence = []


def compare_klue_keys(scorer, path):
    """Yield (word, gold key, predicted key) for each KLUE word with a Hangul syllable."""
    for sentence in read_klue_sentences(path):
        words = scorer.explain(" ".join(word for word, _ in sentence)).words
        start = 0
        for word, morphemes in sentence:
            end = start + len(word)
            if re.search("[가-힣]", word):
                keys = (predicted.key for predicted in words if start <= predicted.start < end)
                yield word, get_gold_key(morphemes), next(keys, None)
            start = end + 1


def compute_accuracy(results):
    hits = [gold == predicted for _, gold, predicted in results]
    return 100 * sum(hits) / len(hits)


def compute_attachment_score(scorer, path):
    """Compute UAS from raw text, excluding punctuation.

    A token that is split into words takes the head of its last word with an external head.
    A token that starts no word, such as a detached particle or %, counts as an error.
    """
    correct_count = total = 0
    for text, tokens, _ in read_conllu(path):
        words = scorer.explain(text).words
        token_indices = [
            max(i for i, t in enumerate(tokens) if t.start <= word.start) for word in words
        ]
        heads = {}
        for word, token_index in zip(words, token_indices, strict=True):
            head = -1 if word.head is None else token_indices[word.head]
            if head != token_index:
                heads[token_index] = head
        scored = [(i, token) for i, token in enumerate(tokens) if token.upos != "PUNCT"]
        correct_count += sum(heads.get(i) == token.head for i, token in scored)
        total += len(scored)
    return 100 * correct_count / total


def compare_lemma_keys(scorer, path):
    """Yield (form, gold key, predicted key) for each non-punctuation token of a UD treebank."""
    for text, tokens, _ in read_conllu(path):
        keys = {word.start: word.key for word in scorer.explain(text).words}
        for token in tokens:
            if token.upos != "PUNCT":
                form = text[token.start : token.end]
                has_key = token.upos in ("NOUN", "PROPN", "VERB", "ADJ", "ADV", "NUM")
                lemma = (form if token.lemma == "_" else token.lemma).lower()
                gold = re.sub(r"(?<=\d),(?=\d{3})", "", lemma) if has_key else None
                yield form, gold, keys.get(token.start)


NOMINAL_TAGS = {"NOUN", "PROPN", "PRON", "NUM"}
CHUNK_RELATIONS = {
    "det",
    "det:predet",
    "amod",
    "compound",
    "nummod",
    "case",
    "nmod:poss",
    "flat",
    "fixed",
}


def iter_gold_chunks(tokens, relations, is_korean):
    """Yield the (first, last) token indices of each base noun or prepositional phrase.

    A phrase is a nominal and its contiguous modifiers on both sides.
    """

    def is_nominal(token):
        return (
            token.xpos.startswith(("n", "f", "xp+n")) if is_korean else token.upos in NOMINAL_TAGS
        )

    def find_chunk_head(i):
        is_modifier = relations[i] in CHUNK_RELATIONS or (
            is_korean and relations[i] == "nmod"
        )  # A genitive.
        is_modifier |= relations[i] == "advmod" and relations[tokens[i].head] == "amod"
        return find_chunk_head(tokens[i].head) if is_modifier and tokens[i].head >= 0 else i

    heads = [
        None if token.upos == "PUNCT" else find_chunk_head(i) for i, token in enumerate(tokens)
    ]
    for head, group in groupby(range(len(tokens)), heads.__getitem__):
        members = list(group)
        if head in members and is_nominal(tokens[head]):
            yield members[0], members[-1]


def compute_chunk_f1(metric, path, is_korean):
    """Compute phrase F1 from raw text. A match has the gold phrase's first and last token."""
    correct_count = total = 0
    relations = (line.split("\t")[7] for _, line in LineReader(path) if re.match(r"\d+\t", line))
    for text, tokens, _ in read_conllu(path):
        gold = set(iter_gold_chunks(tokens, list(islice(relations, len(tokens))), is_korean))
        starts = [token.start for token in tokens]
        predicted = {
            (bisect(starts, chunk.start) - 1, bisect(starts, chunk.end - 1) - 1)
            for chunk in metric.chunks(text)
            if chunk.is_phrase
        }
        correct_count += 2 * len(gold & predicted)
        total += len(gold) + len(predicted)
    return 100 * correct_count / total


def read_everyday_lines(path, count):
    """Return `count` evenly spaced lines of the documents in a JSON Lines file."""
    documents = (json.loads(record)["text"] for _, record in LineReader(path))
    lines = [line for document in documents for line in document.split("\n")]
    return lines[:: max(len(lines) // count, 1)][:count]


def extract_keys(scorer, texts):
    """Return the multiset of each text's keys."""
    return [Counter(word.key for word in scorer.explain(text).words if word.key) for text in texts]


def compute_key_f1(gold_keys, predicted_keys):
    """Compute the micro-averaged F1 of two results of `extract_keys`."""
    pairs = list(zip(gold_keys, predicted_keys, strict=True))
    correct_count = sum((gold & predicted).total() for gold, predicted in pairs)
    return 200 * correct_count / sum(gold.total() + predicted.total() for gold, predicted in pairs)
