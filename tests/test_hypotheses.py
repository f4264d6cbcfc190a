import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import problems, rohmer
from benchmarks.level_tables import level_table
from catsearch import CatSearchRegressor, CatSearchWarning, InputError, SearchSpace, load
from catsearch.estimation.floors import Floors
from catsearch.space.definition import Hypothesis

ROOT = Path(__file__).parent.parent


def fitted(table, factor="u", time_limit=None, **claims):
    stated = [
        {"name": name, "factor": factor, "groups" if isinstance(claim[0], list) else "order": claim}
        for name, claim in claims.items()
    ]
    model = CatSearchRegressor("fast", SearchSpace(hypotheses=stated), time_limit=time_limit)
    return model.fit(table.drop(columns="y"), table["y"])


def verdicts(model):
    return dict(zip(model.hypotheses_["name"], model.hypotheses_["verdict"], strict=True))


@pytest.fixture(scope="module")
def wave():
    return level_table("travelling wave", 0)


@pytest.mark.parametrize("size", rohmer.SIZES)
def test_the_wrong_experts_rank_below_the_right_ones_on_branin(size):
    outcome = rohmer.judge_experts("sliced", size, 0, "fast")
    assert outcome["E above EW"] and outcome["O above OW"]
    assert not any(outcome[key] for key in ("EW supported", "OW supported", "E rejected", "O rejected"))


def test_right_and_wrong_groups():
    table, labels = level_table("three groups of curves", 1)
    right = [labels[g::3] for g in range(3)]
    assert verdicts(fitted(table, right=right)) == {"right": "supported"}
    assert verdicts(fitted(table, wrong=[labels[:4], labels[4:]])) == {"wrong": "rejected"}
    near = [right[0][1:], right[1] + right[0][:1], right[2]]
    assert verdicts(fitted(table, near=near)) == {"near": "rejected"}


def test_groups_that_differ_only_by_an_offset_are_supported():
    labels = problems.level_names("beam", "inertia", 12)
    groups = [labels[group].tolist() for group in problems.PROBLEMS["beam"].groups]
    model = fitted(problems.split("beam", 72, 0)[0], "inertia", shapes=groups)
    assert verdicts(model) == {"shapes": "supported"}


def test_orders_enter_the_leaderboard_and_the_saved_model(wave, tmp_path):
    table, labels = wave
    model = fitted(table, right=labels, backwards=labels[::-1], wrong=labels[::2] + labels[1::2])
    assert verdicts(model) == {"right": "supported", "backwards": "supported", "wrong": "rejected"}
    assert {"right, backwards", "wrong"} <= set(model.leaderboard_["hypothesis"])
    assert model.weights_[model.leaderboard_["hypothesis"] == "wrong"].sum() == 0
    model.save(tmp_path / "model.catsearch")
    assert verdicts(load(tmp_path / "model.catsearch")) == verdicts(model)


@pytest.mark.parametrize("name", ["no effect", "a curve per level", "pure noise"])
def test_an_irrelevant_expert_is_not_supported(name):
    table, labels = level_table(name, 1)
    model = fitted(table, halves=[labels[::2], labels[1::2]], order=labels)
    assert set(verdicts(model).values()) <= {"indistinguishable", "rejected"}


def test_an_ordered_category_is_a_hypothesis(wave):
    table, labels = wave

    def ordered(categories):
        return fitted(table.assign(u=pd.Categorical(table["u"], categories, ordered=True)))

    assert verdicts(ordered([*labels, "never run"])) == {"order of u": "supported"}
    assert verdicts(ordered(sorted(labels))) == {"order of u": "rejected"}
    assert fitted(table.astype({"u": "category"})).hypotheses_ is None


def test_a_hypothesis_that_rules_nothing_out_is_indistinguishable(wave):
    table, labels = wave
    model = fitted(table, one=[labels], each=[[label] for label in labels])
    assert set(verdicts(model).values()) == {"indistinguishable"}


def test_a_constant_result_tests_nothing(wave):
    with pytest.warns(CatSearchWarning):
        model = fitted(wave[0].assign(y=1.0), right=wave[1])
    assert verdicts(model) == {"right": "untested"}


def test_misspelt_labels_and_columns_are_refused(wave):
    table, labels = wave
    with pytest.raises(InputError, match=f"no level '{labels[0]}x'"):
        fitted(table, typo=[labels[0] + "x", *labels[1:]])
    with pytest.raises(InputError, match=f"'{labels[0]}'.* listed 0 times"):
        fitted(table, short=labels[1:])
    with pytest.raises(InputError, match="listed 2 times"):
        fitted(table, twice=[labels[:3], labels[2:]])
    with pytest.raises(InputError, match="'x0' is not a factor"):
        fitted(table, "x0", order=labels)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("kernel = ['gaussian']", "unknown key 'kernel'.*'kernels'"),
        ("levels = ['lvpg']", "'lvpg'.*'lvgp'"),
        ("[[hypotheses]]\nname = 'a'\nfactor = 'u'\ngroup = [['a'], ['b']]", "unknown key.*'groups'"),
        ("[[hypotheses]]\nname = 'a'\nfactor = 'u'", "either groups or order"),
        ("[[hypotheses]]\nname = 'a'\nfactor = 'u'\ngroups = ['a', 'b']", "groups"),
        ("sums = no", "line 1"),
    ],
)
def test_a_faulty_file_is_refused(text, complaint, tmp_path):
    (path := tmp_path / "space.toml").write_text(text)
    with pytest.raises(InputError, match=complaint):
        SearchSpace.read(path)


@pytest.mark.parametrize(
    "path", [p for p in sorted(ROOT.glob("search_spaces/*.toml")) if p.stem != "waves"], ids=lambda p: p.stem
)
def test_each_shipped_file_runs(path):
    stiffness = pd.Series({"nylon": 3, "PEEK": 4, "aluminium": 70, "titanium": 110, "steel": 200}).repeat(5)
    X = pd.DataFrame({"material": stiffness.index, "load": np.random.default_rng(0).uniform(1, 2, 25)})
    y = X["load"] * np.log(stiffness.to_numpy())
    space = SearchSpace.read(path)
    space = space.model_copy(update={"trials": min(space.trials or 10, 10)})
    assert CatSearchRegressor("fast", space).fit(X, y).score(X, y) > 0.99


def test_the_default_file_and_the_manual_hold_every_key():
    path = ROOT / "search_spaces/default.toml"
    read, default = SearchSpace.read(path).model_dump(), SearchSpace().model_dump()
    assert read | {"kernels": sorted(read["kernels"])} == default | {"kernels": sorted(default["kernels"])}
    manual = (ROOT / "docs/search-spaces.md").read_text(encoding="utf-8")
    for key in [*SearchSpace.model_fields, *Floors.model_fields]:
        assert re.search(rf"\b{key}\b", path.read_text(encoding="utf-8")) and f"`{key}`" in manual, key
    assert all(f"`{key}`" in manual for key in Hypothesis.model_fields)


def test_a_stated_partition_never_overturns_the_groups_that_the_runs_show():
    table, labels = level_table("three groups of curves", 0)  # two of its groups are nearly alike
    model = fitted(table, near=[labels[3::3], [*labels[1::3], labels[0]], labels[2::3]])
    assert verdicts(model) != {"near": "supported"} and model.grouping("u")["finding"] == "groups"


def test_an_order_that_the_runs_show_is_supported_despite_a_distant_level():
    rng = np.random.default_rng(0)
    x, code = rng.uniform(0, 1, 40), np.arange(40) % 5
    y = np.array([-40, 1.0, 1.6, 2.1, 3.0])[code] * (1 + x) + np.sin(4 * x)
    X = pd.DataFrame({"x": x, "u": np.array(list("abcde"))[code]})
    claims = [{"name": order, "factor": "u", "order": list(order)} for order in ("abcde", "adcbe")]
    model = CatSearchRegressor("fast", SearchSpace(hypotheses=claims)).fit(X, y)
    right, wrong = model.hypotheses_["verdict"]
    assert right == "supported" and wrong != "supported"
