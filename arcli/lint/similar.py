"""Finding near-identical descriptions in time that grows only with their number."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

# The share of their words that two descriptions must have in common.
THRESHOLD = 0.85
# A word that more descriptions than this are filed under says too little to search by.
_MOST_PER_WORD = 8
# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+[#+]*")


def similar_pairs(descriptions: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The index of each description that is like an earlier one, and the index of that one.

    Two sets that overlap this much must share one of their few rarest words, so each description
    is filed under those and compared only with what is already there.
    """
    sets = [frozenset(_WORD.findall(text.lower())) for text in descriptions]
    counts = Counter(word for words in sets for word in words)
    rarity = {word: rank for rank, word in enumerate(sorted(counts, key=lambda w: (counts[w], w)))}
    filed: defaultdict[str, list[int]] = defaultdict(list)
    first_with: dict[frozenset[str], int] = {}
    for index, words in enumerate(sets):
        spare = len(words) - math.ceil(THRESHOLD * len(words))
        rarest = sorted(words, key=rarity.__getitem__)[: spare + 1]
        others = sorted({other for word in rarest for other in filed[word][-_MOST_PER_WORD:]})
        match = next(
            (other for other in others if _alike(words, sets[other])), first_with.get(words)
        )
        if words and match is not None:
            yield index, match
            continue
        first_with[words] = index
        for word in rarest:
            filed[word].append(index)


def _alike(one: frozenset[str], other: frozenset[str]) -> bool:
    shared = len(one & other)
    return shared >= THRESHOLD * (len(one) + len(other) - shared)
