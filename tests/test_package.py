"""The package's own layout, its cache of compiled code, and the examples in its docstrings."""

import ast
import doctest
import importlib
import os
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import catsearch

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


def test_no_files_import_each_other():
    """Imports inside functions and for type checkers count too."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in ROOT.glob("catsearch/**/*.py")
    }
    graph = {
        module: {
            f"{node.module}.{name.name}" if f"{node.module}.{name.name}" in paths else node.module
            for node in ast.walk(ast.parse(path.read_text("utf-8")))
            if isinstance(node, ast.ImportFrom)
            for name in node.names
        }
        for module, path in paths.items()
    }
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("catsearch.members.base") < order.index("catsearch.procedure.members")


@pytest.mark.parametrize("name", catsearch.__all__)
def test_public_names_are_documented_and_their_examples_run(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    public = getattr(catsearch, name)
    assert "Parameters\n" in public.__doc__ or issubclass(public, Exception)
    names = vars(importlib.import_module(public.__module__)).copy()
    example = doctest.DocTestParser().get_doctest(public.__doc__, names, name, None, None)
    assert not doctest.DocTestRunner().run(example).failed


@pytest.fixture
def probe(tmp_path):
    """Runs compiled code that calls compiled code in another file, and gives its answer."""
    header = "from catsearch.gp.jit import compiled\n"
    (tmp_path / "callee.py").write_text(f"{header}@compiled\ndef scaled(x):\n    return 2 * x\n")
    caller = f"{header}from callee import scaled\n@compiled\ndef f(x):\n    return scaled(x)\nprint(f(21))\n"
    (tmp_path / "caller.py").write_text(caller)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run(**options):
        command = [sys.executable, tmp_path / "caller.py"]
        return int(subprocess.check_output(command, env=environment, **options))

    return run


@pytest.mark.slow
def test_compiled_code_follows_an_edit_to_its_callee(probe, tmp_path):
    assert probe() == 42
    (tmp_path / "callee.py").write_text((tmp_path / "callee.py").read_text().replace("2 * x", "3 * x"))
    assert probe() == 63


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_made_again(probe, tmp_path, suffix):
    probe()
    files = list(tmp_path.glob(f"cache/*/*.{suffix}"))
    assert files
    for path in files:
        path.write_bytes(b"")
    assert probe() == 42 and all(path.stat().st_size for path in files)


@pytest.mark.slow
def test_a_cache_that_cannot_be_written_stops_nothing(probe):
    resource = pytest.importorskip("resource")
    assert probe(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512))) == 42
