import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xgboost

from mpc.errors import InputError
from xgb.parameters import SPECS, Parameters
from xgb.trees.foreign import ALIASES, SETTINGS


def test_secretflow_and_xgboost_names_are_understood():
    given = {
        "mode": "sgb",
        "objective": "linear",
        "num_boost_round": np.int64(14),
        "n_estimators": 14,
        "sketch_eps": 0.1,
        "eta": np.float32(0.5),
        "tree_growing_method": "leaf",
        "max_leaf": 15,
        "enable_goss": np.True_,
        "enable_early_stop": True,
        "stopping_rounds": 3,
        "tree_method": "hist",
        "gamma": None,
    }
    assert Parameters.from_dict(given) == Parameters(
        mode="sgb",
        objective="reg:squarederror",
        n_estimators=14,
        max_bin=10,
        learning_rate=0.5,
        grow_policy="lossguide",
        max_leaves=15,
        goss=True,
        early_stopping_rounds=3,
        early_stopping_tolerance=0.001,
        validation_fraction=0.1,
    )
    assert set(ALIASES.values()) <= set(SPECS)


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"mode": "sgb", "scheme": "paillier", "key_bits": 3072, "goss": True, "top_rate": 0.5},
        {"mode": "plain", "grow_policy": "lossguide", "max_depth": 0, "max_leaves": np.int8(8)},
        {"objective": "reg:tweedie", "tweedie_variance_power": 1.2, "base_score": 3},
        {"first_tree_with_label_holder_feature": False, "grow_policy": "depthwise"},
    ],
)
def test_round_trip_through_json(given):
    parameters = Parameters.from_dict(given)
    assert Parameters.from_dict(json.loads(json.dumps(parameters.to_dict()))) == parameters


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"max_dept": 3}, "did you mean max_depth"),
        ({"eta": 0.1, "learning_rate": 0.2}, "eta and learning_rate"),
        ({"eta": 0}, r"eta must be a number in \(0, 1\]"),
        ({"gamma": float("nan")}, "gamma must be"),
        ({"gamma": float("inf")}, "gamma must be"),
        ({"gamma": 10**400}, "gamma must be"),
        ({"max_depth": True}, "max_depth must be"),
        ({"max_depth": 2.5}, "max_depth must be"),
        ({"max_depth": "3"}, "max_depth must be"),
        ({"max_depth": 13}, "from 0 to 12"),
        ({"max_depth": 0}, "needs grow_policy=lossguide"),
        ({"monotone": 1}, "true or false"),
        ({"objective": ["linear"]}, "one of binary:logistic"),
        ({"scheme": "ou"}, "needs mode sgb"),
        ({"grow_policy": "lossguide"}, "needs mode sgb or plain"),
        ({"first_tree_with_label_holder_feature": True}, "needs mode sgb"),
        ({"mode": "sgb", "key_bits": 1024}, "one of 2048, 3072"),
        ({"mode": "sgb", "top_rate": 0.2}, "needs goss"),
        ({"mode": "sgb", "goss": True, "subsample": 0.5}, "choose one"),
        ({"objective": "linear", "scale_pos_weight": 2}, "needs objective binary:logistic"),
        ({"early_stopping_tolerance": 0.1}, "needs early_stopping_rounds"),
        ({"enable_early_stop": False, "stopping_rounds": 2}, "is off"),
        ({"base_score": 0}, "not a margin"),
        ({"num_class": 3}, "multi:softprob"),
        ({"booster": "dart"}, "not supported"),
        ({"interaction_constraints": [["a", "b"]]}, "interaction_constraints=.* any column may follow"),
        ({"feature_weights": np.ones(3)}, "feature_weights=.* not supported"),
        ({"device": "cuda"}, "device='cuda' is not supported: .* 'cpu'"),
        ({"missing": -999}, "missing=-999 .* NaN"),
        ({"max_cat_to_onehot": 4}, "one category against the rest"),
        ({"n_jobs": "many"}, "a number"),
        ({"eval_metric": "rmse"}, "eval_metric='rmse' .* logloss"),
        ({"verbosty": 0}, "did you mean verbosity"),
    ],
)
def test_refusals_name_the_cause(given, message):
    with pytest.raises(InputError, match=message):
        Parameters.from_dict(given)


def test_settings_that_ask_for_what_ssxgb_does_are_accepted():
    given = {
        "verbosity": 0,
        "device": "cpu",
        "missing": np.float32("nan"),
        "eval_metric": ["logloss"],
        "n_jobs": 4,
    }
    assert Parameters.from_dict(xgboost.XGBClassifier().get_params() | given) == Parameters()


@pytest.mark.filterwarnings("ignore:.*booster=gblinear. is deprecated")
def test_no_setting_of_xgboost_is_unknown():
    def settings(config):
        for key, value in config.items() if isinstance(config, dict) else enumerate(config):
            yield from [key] if isinstance(value, str) else [] if isinstance(value, int) else settings(value)

    names = {*xgboost.XGBClassifier().get_params(), *xgboost.get_config()}
    for options in {"rate_drop": 0.1}, {"booster": "gblinear"}, {"objective": "rank:ndcg"}:
        names |= set(settings(json.loads(xgboost.train(options, xgboost.DMatrix([[0]], [1]), 1).save_config())))
    state = {"name", "num_feature", "num_trees", "rng_state", "updater_seq"}
    estimators = {"callbacks", "importance_type"}
    assert names - {*SPECS, *ALIASES, *SETTINGS, "eval_metric"} == state | estimators


def test_defaults_that_depend_on_the_job():
    assert Parameters(objective="count:poisson").as_objective().delta_step == 0.7
    assert (
        Parameters(objective="count:poisson", max_delta_step=0).as_objective().delta_step
        == Parameters().as_objective().delta_step
        == 0
    )
    assert Parameters(mode="sgb").label_holder_first
    assert not Parameters().label_holder_first
    assert [Parameters().bins(rows) for rows in (1, 3000, 100_000, 2**27)] == [32, 64, 112, 128]
    assert Parameters(max_bin=10).bins(100_000) == 10


def test_settings_import_nothing_heavy():
    code = "import sys, xgb.parameters, xgb.data.read_options; print({'numba', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_docs_list_every_parameter_and_alias():
    page = (Path(__file__).parents[2] / "docs/parameters.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| (.*) \| (.*) \| (.*) \|$", page.partition("\n## ")[0], re.MULTILINE)
    assert sorted(row[0] for row in rows) == sorted(SPECS)
    for name, default, values, meaning in rows:
        assert default == ("unset" if SPECS[name].default is None else f"`{SPECS[name].default}`".lower())
        assert values == SPECS[name].range
        assert meaning.lower().startswith(SPECS[name].help.lower())
    assert [alias for alias in ALIASES if f"`{alias}`" not in page] == []
