"""Read the NAME=VALUE conditions that are typed after `catsearch suggest` and `catsearch propagate`."""

import re
from collections.abc import Iterable
from typing import Any

from catsearch.data.schema import Schema
from catsearch.data.text import fold, listed, tidy
from catsearch.errors import InputError, did_you_mean


class Conditions:
    """Names and labels may hold commas and equals signs, so a text is split where an input's name fits."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def values(self, texts: Iterable[str]) -> dict[str, list[Any]]:
        found: dict[str, list[Any]] = {}
        for name, value in map(self._split, texts):
            found.setdefault(name, []).append(value if name in self.schema.factors else _number(name, value))
        return found

    def levels(self, texts: Iterable[str]) -> dict[str, list[Any]]:
        found = self.values(texts)
        for name in found:
            self.schema.factor_index(name)
        return found

    def ranges(self, texts: Iterable[str]) -> dict[str, tuple[float, float]]:
        found = {}
        for name, value in map(self._split, texts):
            self.schema.numeric_index(name)
            if value.count(":") != 1 or name in found:
                raise InputError(f"Give {name!r} one range, written {name}=LOW:HIGH.")
            low, high = value.split(":")
            found[name] = _number(name, low), _number(name, high)
        return found

    def combination(self, text: str) -> dict[str, Any]:
        names = "|".join(map(re.escape, self.schema.columns))
        # A comma starts a new condition if an input's name, or one word, and an equals sign follow it.
        parts = [""]
        for piece in re.split(rf",(?=\s*(?:{names}|[^,=]+)\s*=)", text, flags=re.IGNORECASE):
            if "=" in parts[-1]:
                parts.append(piece)
            else:  # the comma was in a name
                parts[-1] += f",{piece}" if parts[-1] else piece
        spans, single = {}, []
        for part in parts:
            name, value = self._split(part)
            if name in self.schema.numeric and ":" in value:
                spans[name] = tuple(
                    _number(name, end) if end.strip() else None for end in value.split(":", 1)
                )
            else:
                single.append(part)
        return self.values(single) | spans

    def _split(self, text: str) -> tuple[str, str]:
        columns = self.schema.columns
        for sign in re.finditer("=", text):
            written, value = tidy(text[: sign.start()]), tidy(text[sign.end() :])
            alike = (
                [written] if written in columns else [name for name in columns if fold(name) == fold(written)]
            )
            if len(alike) == 1 and value:
                return alike[0], value
        written, _, value = text.partition("=")
        advice = did_you_mean(written, columns) if value else ""
        raise InputError(
            f"Cannot read {text!r}. Write INPUT=VALUE, for one of {listed(columns, 20)}.{advice}"
        )


def output_limits(texts: Iterable[str], outputs: Iterable[str]) -> dict[str, tuple[float | None, ...]]:
    """From TARGET=LOW:HIGH, in which an end may be left out, and so may the name of a lone output."""
    from catsearch.analysis.question import output_name

    found = {}
    for text in texts:
        written, _, ends = text.rpartition("=")
        name = output_name(dict.fromkeys(outputs), written or None)
        if ends.count(":") != 1 or name in found:
            raise InputError(
                f"Give {name!r} one pair of limits, written {name}=LOW:HIGH, {name}=LOW: or {name}=:HIGH."
            )
        found[name] = tuple(_number(name, end) if end.strip() else None for end in ends.split(":"))
    return found


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(
            f"{name!r} is numeric, and {text!r} is no number. Write it with a decimal point, and repeat the "
            "option for several values."
        ) from None
