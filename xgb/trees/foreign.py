"""Other libraries' names for the parameters, and their settings that are no parameter here.

Each of those is accepted where it asks for what ssxgb does anyway. The command line imports this, so it imports
nothing heavy.
"""

import math
import numbers
from collections.abc import Callable
from typing import Any

from mpc.errors import InputError
from xgb import limits
from xgb.objectives import Logistic, Softmax, SquaredError, Tweedie
from xgb.text import quoted

ALIASES = {
    # XGBoost
    "alpha": "reg_alpha",
    "eta": "learning_rate",
    "lambda": "reg_lambda",
    "min_delta": "early_stopping_tolerance",
    "min_split_loss": "gamma",
    "num_boost_round": "n_estimators",
    "num_round": "n_estimators",
    "seed": "random_state",
    # SecretFlow
    "bottom_rate": "other_rate",
    "colsample_by_tree": "colsample_bytree",
    "enable_goss": "goss",
    "max_leaf": "max_leaves",
    "rowsample_by_tree": "subsample",
    "sketch_eps": "max_bin",
    "stopping_rounds": "early_stopping_rounds",
    "stopping_tolerance": "early_stopping_tolerance",
    "tree_growing_method": "grow_policy",
}
VALUE_ALIASES = {
    "objective": {
        "linear": SquaredError.name,
        "logistic": Logistic.name,
        "multi:softmax": Softmax.name,
        "reg:linear": SquaredError.name,
        "tweedie": Tweedie.name,
    },
    "grow_policy": {"leaf": "lossguide", "level": "depthwise"},
}

type _Rule = tuple[Callable[[Any], bool], str]  # which values are accepted, and why no other is


def _only(*values: Any, reason: str = "") -> _Rule:
    """With no values, the setting is always refused."""
    return (
        lambda value: isinstance(value, str | numbers.Real | list | tuple) and value in values,
        reason or f"ssxgb always works as with {values[0]!r}",
    )


def _each(names: str, rule: _Rule) -> dict[str, _Rule]:
    return dict.fromkeys(names.split(), rule)


_ONE_AGAINST_REST = "a split always sets one category against the rest"
_LINEAR = "in the place of gblinear there is --learner linear, or SecureLinearClassifier and SecureLinearRegressor"
_EMPTY: tuple[Any, ...] = "", "[]", "()", [], ()

SETTINGS: dict[str, _Rule] = {
    # XGBoost's. The first change no model.
    **_each(
        "verbosity silent validate_parameters max_cached_hist_node sparse_threshold debug_synchronize use_rmm "
        "use_cuda_async_pool extmem_single_page fail_on_invalid_gpu_id use_label_encoder n_jobs nthread",
        (lambda value: isinstance(value, numbers.Real), "it must be a number, or true or false"),
    ),
    **_each(
        "colsample_bylevel colsample_bynode", _only(1, reason="columns are sampled by colsample_bytree alone")
    ),
    **_each(
        "rate_drop one_drop skip_drop sample_type normalize_type", _only(0, reason="there is no dart booster")
    ),
    **_each("feature_selector top_k tolerance max_row_perbatch", _only(reason=_LINEAR)),
    **_each(
        "huber_slope quantile_alpha expectile_alpha aft_loss_distribution aft_loss_distribution_scale "
        "lambdarank_pair_method lambdarank_num_pair_per_sample lambdarank_normalization lambdarank_bias_norm "
        "lambdarank_score_normalization lambdarank_unbiased ndcg_exp_gain",
        _only(reason="it belongs to an objective that ssxgb does not have"),
    ),
    "boost_from_average": _only(1, reason="give base_score instead"),
    "booster": _only("gbtree", reason=f"there is no dart booster, and {_LINEAR}"),
    "device": _only("cpu"),
    "disable_default_eval_metric": _only(0),
    "enable_categorical": _only(True, False),  # XGBoost's False only refuses categories
    "feature_types": _only(reason="each party names its own categorical columns"),
    "feature_weights": _only(reason="columns are sampled uniformly"),
    "gpu_id": _only(-1, reason="ssxgb runs on the CPU"),
    "interaction_constraints": _only(*_EMPTY, reason="any column may follow any other in a tree"),
    "max_cat_threshold": _only(1, reason=_ONE_AGAINST_REST),
    "max_cat_to_onehot": (lambda value: isinstance(value, int) and value > limits.MAX_BINS, _ONE_AGAINST_REST),
    "missing": (
        lambda value: isinstance(value, numbers.Real) and math.isnan(value),
        "make those values NaN, or let each party give --missing for its file",
    ),
    "monotone_constraints": _only(*_EMPTY, reason="set monotone, and let each party declare its own columns"),
    "multi_strategy": _only("one_output_per_tree"),
    "num_target": _only(1),
    "predictor": _only("auto", "cpu_predictor"),
    "process_type": _only("default"),
    "refresh_leaf": _only(1),
    "sampling_method": _only("uniform"),
    "seed_per_iteration": _only(0, 1),  # a tree's draws always follow from its number
    "tree_method": _only("hist", "auto"),
    "updater": _only("grow_quantile_histmaker"),
    # SecretFlow's
    "batch_encoding_enabled": _only(True),
    "enable_quantization": _only(False),
    "fixed_point_parameter": _only(20),
    "save_best_model": _only(True),
}


def check(name: str, value: Any) -> None:
    """Refuse one of the SETTINGS, unless this value is harmless."""
    accepts, reason = SETTINGS[name]
    if not accepts(value.item() if getattr(value, "shape", None) == () else value):
        raise InputError(f"{name}={quoted(value)} is not supported: {reason}")
