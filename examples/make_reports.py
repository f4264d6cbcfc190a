"""Remake the example reports in reports/: python examples/make_reports.py"""

import shlex
from contextlib import chdir
from pathlib import Path
from shutil import copyfile
from tempfile import TemporaryDirectory

from catsearch.cli import main
from catsearch.store import read_model, write_model

ROOT = Path(__file__).resolve().parent.parent
# For the table of each name: the options of `catsearch fit`, and then a question to the model.
STUDIES = {
    "waves": (
        "--target height --space search_spaces/waves.toml",
        "propagate examples/waves_inputs.toml --limit 12",
    ),
    "co2_storage": ("--target mobile", "explain"),
    "river": ("--target grazers --ignore periphyton", "explain"),
    "reactions": ("--target yield --bounds 0:100", "suggest --maximize"),
}


def catsearch(*arguments: object) -> None:
    if status := main(list(map(str, arguments)), standalone_mode=False):
        raise SystemExit(status)


def remake(name: str, folder: Path, *fit_options: str) -> None:
    options, (command, *question) = map(shlex.split, STUDIES[name])
    with TemporaryDirectory() as study, chdir(ROOT):
        catsearch("fit", f"examples/{name}.csv", *options, *fit_options, "--out", study)
        model = read_model(saved := Path(study, "model.catsearch"))
        note = "The table is synthetic: examples/make_tables.py made it from invented formulas."
        write_model(model.with_notes(note), saved)
        catsearch(command, study, *question)
        copyfile(Path(study, "report.html"), folder / f"{name}.html")


if __name__ == "__main__":
    (ROOT / "reports").mkdir(exist_ok=True)
    for example in STUDIES:
        remake(example, ROOT / "reports")
