"""Two classes: p = 1 / (1 + e^-m), g = p - y and h = p (1 - p)."""

import math
from dataclasses import replace

import numpy as np

import mpc
import protocols
from mpc.fixed import ONE
from xgb.objectives.base import Objective, SharedTargets, cross_entropy
from xgb.objectives.scaling import Labels, Scaling, Targets

_SURE = 40 * ONE  # the loss clamps log odds here, about where XGBoost clamps probabilities


class Logistic(Objective):
    name, metric, most_classes, prediction_range = "binary:logistic", "logloss", 2, (0, 1)

    def predictions(self, margins: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-margins[:, 0]))

    def training_weights(self, labels: Labels) -> np.ndarray | None:
        if self.scale_pos_weight == 1:
            return labels.weights
        factors = np.where(labels.values == 1, self.scale_pos_weight, 1.0)
        return factors if labels.weights is None else factors * labels.weights

    def _intercept(self, labels: Labels, weights: np.ndarray | None) -> list[float]:
        level = self._level(labels.values == 1, weights)
        if self.base_score is None and self.scale_pos_weight != 1:
            return [4 * level - 2]  # here XGBoost takes one Newton step from 0
        return [math.log(level / (1 - level))]

    def intercept_terms(self, labels: Labels) -> np.ndarray:
        y = labels.values
        return np.stack([y, 1 - y] if self.logs_intercept else [4 * y - 2, np.ones(len(y))])

    @property
    def logs_intercept(self) -> bool:
        return self.scale_pos_weight == 1

    def _encode(self, labels: Labels, scaling: Scaling, common: Targets) -> Targets:
        return replace(common, labels=(labels.values[None] == 1) * ONE)

    def _bounds(self, rows: int) -> tuple[int, int]:
        return self._weight_of(rows), self._weight_of(rows) // 4

    def gradients(self, party: mpc.Party, margins: mpc.Shared, targets: SharedTargets) -> mpc.Shared:
        from protocols.functions import sigmoid_and_slope  # it loads kernels

        p, h = sigmoid_and_slope(party, margins, self._work)
        return self._weigh(party, p - targets.labels, h, targets)

    def losses(self, party: mpc.Party, margins: mpc.Shared, labels: mpc.Shared) -> mpc.Shared:
        """log(1 + e^m) - y m"""
        scores = protocols.clamp(party, margins, -_SURE, _SURE)
        return cross_entropy(party, protocols.softplus(party, scores[0], mpc.Z64), scores, labels)
