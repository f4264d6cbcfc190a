"""Write the model file that every later release must open, and the answers that it must still give.

Run from the repository's root as `python -m tests.data.make_format_1`. Once format 1 is released, never
run it again: a new format gets a file of its own.
"""

from pathlib import Path

from tests.tables import cheap, table

if __name__ == "__main__":
    here, new = Path(__file__).parent, table(6, seed=1)[0]
    model = cheap("balanced", 20, bounds=(0, None)).fit(*table(36))
    model.save(here / "format_1.catsearch")
    new.loc[5, "soil"] = "chalk"
    new.join(model.model_.predict_table(new)).to_csv(here / "format_1.csv", index=False)
