"""Loads the JFLEG corpus of learners' English, and scores corrections of it with GLEU."""

import math
import random
import re
import statistics
from collections import Counter

from tests.support.data import DATA_DIRECTORY

JFLEG_DIRECTORY = DATA_DIRECTORY / "jfleg-dev"
MAX_NGRAM_LENGTH = 4


def load_jfleg(first_index, stride):
    """Return every `stride`-th source sentence, and the four reference corrections of each."""

    def read_lines(name):
        return (JFLEG_DIRECTORY / name).read_text().splitlines()[first_index::stride]

    reference_files = (read_lines(f"dev.ref{index}") for index in range(4))
    return read_lines("dev.src"), list(zip(*reference_files, strict=True))


def detokenize_line(line):
    """Remove the spaces that the corpus has around punctuation, to restore normal spacing."""
    line = re.sub(r" (n't|'(?:s|re|ve|ll|m|d)\b|[.,;:!?)%])", r"\1", line.strip())
    return line.replace("( ", "(")


def _tokenize_text(text):
    return re.findall(r"\w+(?=n't)|n't|'(?:s|re|ve|ll|m|d)\b|\w+(?:[-./]\w+)*|\.+|\S", text)


def _count_ngrams(tokens, length):
    return Counter(zip(*(tokens[offset:] for offset in range(length)), strict=False))


def _compute_statistics(source, output, reference):
    """Return the lengths of `output` and `reference`, then matches and total per n-gram length.

    Each argument is a list of tokens. An n-gram of `source` that the reference corrected counts
    against the matches if `output` still has it.
    """
    counts = [len(output), len(reference)]
    for length in range(1, MAX_NGRAM_LENGTH + 1):
        expected_ngrams = _count_ngrams(reference, length)
        output_ngrams = _count_ngrams(output, length)
        source_ngrams = _count_ngrams(source, length)
        incorrect_ngrams = Counter(
            {ngram: count for ngram, count in source_ngrams.items() if ngram not in expected_ngrams}
        )
        match_count = (output_ngrams & expected_ngrams).total()
        penalty = (output_ngrams & incorrect_ngrams).total()
        counts += max(0, match_count - penalty), output_ngrams.total()
    return counts


def compute_gleu(sources, outputs, references):
    """Return Napoles et al.'s corpus GLEU, averaged over 500 random choices of references."""
    statistics_by_sentence = [
        [
            _compute_statistics(source.split(), _tokenize_text(output), reference.split())
            for reference in sentence_references
        ]
        for source, output, sentence_references in zip(sources, outputs, references, strict=True)
    ]
    rng, scores = random.Random(0), []
    for _ in range(500):
        sample = map(rng.choice, statistics_by_sentence)
        output_length, reference_length, *ngram_counts = map(sum, zip(*sample, strict=True))
        log_precision = statistics.fmean(
            math.log(match_count / total_count)
            for match_count, total_count in zip(ngram_counts[::2], ngram_counts[1::2], strict=True)
        )
        log_brevity_penalty = min(0, 1 - reference_length / output_length)
        scores.append(math.exp(log_brevity_penalty + log_precision))
    return 100 * statistics.fmean(scores)
