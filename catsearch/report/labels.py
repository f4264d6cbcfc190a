"""Users' names, made short enough for a figure."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

MOST_LETTERS = 32
_LETTER = 0.068  # inches, on the wide side
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_WORD = re.compile(r"([^\s_/]*)([\s_/]*)")


def room(labels: Sequence[str]) -> float:
    """The inches that the longest label needs."""
    return 0.16 + _LETTER * max(map(_width, labels), default=0)


def label(value: object, most: int = MOST_LETTERS) -> str:
    """One name. A long one loses its middle, since names often differ at the end."""
    whole = text = _NOT_IN_XML.sub(" ", str(value))
    kept = min(len(whole), most)
    while _width(text) > most and kept > 3:
        kept -= 1
        text = f"{whole[: kept - kept // 3]}…{whole[-(kept // 3) :]}"
    return text


def labels(values: Iterable[object], most: int = MOST_LETTERS) -> list[str]:
    """Names that stand together, each unlike the others.

    Long ones first lose the words that tell none of them apart, then their middle. Those that still
    coincide are numbered.
    """
    texts = [_NOT_IN_XML.sub(" ", str(value)) for value in values]
    words = [_WORD.findall(text)[:-1] for text in texts]
    counts, dropped = Counter(word for own in words for word in dict(own)), set[str]()
    shown, confused = texts, _confusions(words, dropped)
    # Of equally common words, those far from where the names differ go first.
    distance = {
        word: min((abs(k - j) for j, (other, _) in enumerate(own) if counts[other] < len(texts)), default=0)
        for own in words
        for k, (word, _) in enumerate(own)
    }
    for word in sorted(counts, key=lambda word: (-counts[word], -distance[word], -len(word))):
        if counts[word] == 1 or all(_width(text) <= most for text in shown):
            break
        if _confusions(words, dropped | {word}) == confused:
            dropped.add(word)
            shown = [
                _without(own, dropped) if _width(text) > most else text
                for own, text in zip(words, texts, strict=True)
            ]
    short = [label(text, most) for text in shown]
    return [
        text if short.count(text) == 1 else f"{label(text, most - 5)} #{number}"
        for number, text in enumerate(short, 1)
    ]


def _width(text: str) -> float:
    """In letters. East Asian ones are twice as wide."""
    return sum(2 if c >= "\u2e80" else 1.4 if c.isupper() or c in "mw…" else 1 for c in text)


def _confusions(words: list[list[tuple[str, str]]], dropped: set[str]) -> int:
    """The pairs of names in which one would have no word that the other lacks."""
    kept = [dict(own).keys() - dropped for own in words]
    return sum(one <= other for one in kept for other in kept)


def _without(words: list[tuple[str, str]], dropped: set[str]) -> str:
    runs = groupby(words, lambda word: word[0] in dropped)
    return "".join("…" if gone else "".join(map("".join, run)).rstrip(" _/") for gone, run in runs)
