"""Write docs/reference.md from the docstrings: `python docs/make_reference.py`."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import catsearch
from catsearch.report import export_figures
from catsearch.store import read_model

PAGE = Path(__file__).with_name("reference.md")
OPENING = """# API reference

`python docs/make_reference.py` makes this page from the docstrings, so change those and not the page.
[Using catsearch from Python](api.md) is the guide, with examples."""
# They serve catsearch's other layers, and no user.
INTERNAL = {"from_model", "from_saved", "profile", "relations"}


def _entries(text: str) -> str:
    """A numpydoc list of names with indented descriptions, as a Markdown list."""
    lines = []
    for head, body in re.findall(r"^(\S.*)\n?((?: .*\n?)*)", text, re.MULTILINE):
        name, _, kind = head.partition(" : ")
        words = " ".join(body.split())
        lines.append(f"- `{name}`{f' ({kind})' * bool(kind)}{f': {words}' * bool(words)}")
    return "\n".join(
        textwrap.fill(line, 120, subsequent_indent="  ", break_on_hyphens=False) for line in lines
    )


def _docstring(thing: Any) -> Iterator[str]:
    summary, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(thing) or "", flags=re.MULTILINE)
    yield summary.strip()
    for title, text in zip(rest[::2], rest[1::2], strict=True):
        if title == "Examples":
            yield f"```pycon\n{text.strip()}\n```"
        elif title == "Notes":
            yield text.strip()
        else:
            yield f"**{title}**\n\n{_entries(text)}"


def _call(name: str, thing: Any) -> str:
    """The signature without its annotations, which differ between versions of Python."""
    parameters = inspect.signature(thing).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return f"```text\n{textwrap.fill(f'{name}{inspect.Signature(bare)}', 110, subsequent_indent='    ')}\n```"


def _members(kind: type) -> dict[str, Any]:
    """The public methods and properties that catsearch itself defines."""
    names = {name for base in kind.__mro__ if base.__module__.startswith("catsearch") for name in vars(base)}
    found = {name: getattr(kind, name, None) for name in sorted(names - INTERNAL) if name[0] != "_"}
    return {
        name: member
        for name, member in found.items()
        if (isinstance(member, property) or inspect.isroutine(member))
        and getattr(member, "__module__", "catsearch").startswith("catsearch")
    }


def _section(name: str, thing: Any, depth: int) -> Iterator[str]:
    yield f"{'#' * depth} `{name}`"
    if inspect.isroutine(thing):
        yield _call(name, thing)
    elif inspect.isclass(thing) and not issubclass(thing, Exception):
        yield _call(name, thing.__init__)
    yield from _docstring(thing)


def page() -> str:
    searched, stated = _members(catsearch.CatSearchRegressor), _members(catsearch.GPRegressor)
    shared = {name: member for name, member in searched.items() if stated.get(name) is member}
    parts = [OPENING]
    for kind, members in ((catsearch.CatSearchRegressor, searched), (catsearch.GPRegressor, stated)):
        parts += _section(kind.__name__, kind, 2)
        for name in sorted(members.keys() - shared.keys()):
            parts += _section(f"{kind.__name__}.{name}", members[name], 3)
    parts.append("## Methods and attributes of both estimators")
    for name, member in shared.items():
        parts += _section(name, member, 3)
    for name in catsearch.__all__:
        if not name.endswith("Regressor"):
            parts += _section(f"catsearch.{name}", getattr(catsearch, name), 2)
    parts += _section("catsearch.report.export_figures", export_figures, 2)
    parts += _section("catsearch.store.read_model", read_model, 2)
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
