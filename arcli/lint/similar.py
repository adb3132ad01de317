"""Finding near-identical descriptions in time that grows only with their number."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

# The share of their words that two descriptions must have in common.
THRESHOLD = 0.85
# Only the latest few that are filed under a word are compared, which bounds the work.
_MOST_PER_WORD = 4
# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+[#+]*"
# Splitting ASCII text at what this turns into spaces is quicker than searching it for words.
_SPACES = bytes(code if chr(code).isalnum() or chr(code) in "_#+" else 32 for code in range(256))


def similar_pairs(descriptions: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The index of each description that is like an earlier one, and the index of that one.

    Two sets that overlap this much must share one of their few rarest words, so each description
    is filed under those and compared only with what is already there.
    """
    sets = [words_of(text) for text in descriptions]
    counts = Counter(chain.from_iterable(sets))
    by_rarity = sorted(sorted(counts), key=counts.__getitem__)
    rarity = {word: rank for rank, word in enumerate(by_rarity)}
    filed: defaultdict[str, list[int]] = defaultdict(list)
    first_with: dict[frozenset[str], int] = {}
    for index, words in enumerate(sets):
        if not words:
            continue
        spare = len(words) - math.ceil(THRESHOLD * len(words))
        ordered = sorted(words, key=rarity.__getitem__)
        rarest = ordered[: spare + 1]
        others: set[int] = set()
        for word in rarest:
            others.update(filed[word][-_MOST_PER_WORD:])
        # A few rare words rule most out, sooner than all the words would.
        probe = frozenset(ordered[: spare + 4])
        close = [other for other in others if len(probe & sets[other]) >= len(probe) - spare]
        alike = [other for other in close if _alike(words, sets[other])]
        match = min(alike) if alike else first_with.get(words)
        if match is not None:
            yield index, match
            continue
        first_with[words] = index
        for word in rarest:
            filed[word].append(index)


def words_of(text: str) -> frozenset[str]:
    """The distinct words of a text, in lower case."""
    text = text.lower()
    if text.isascii():
        return frozenset(text.encode().translate(_SPACES).decode().split())
    return frozenset(re.findall(_WORD, text))


def _alike(one: frozenset[str], other: frozenset[str]) -> bool:
    shared = len(one & other)
    return shared >= THRESHOLD * (len(one) + len(other) - shared)
