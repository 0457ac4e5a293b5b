"""Several classes, each with a margin: p = e^m / sum of e^m, g = p - y and, as in XGBoost, h = 2 p (1 - p)."""

import math
from dataclasses import replace

import numpy as np

import mpc
import protocols
from mpc.errors import InputError
from mpc.fixed import FRACTION_BITS, ONE
from xgb import limits
from xgb.objectives.base import Objective, SharedTargets, cross_entropy
from xgb.objectives.scaling import Labels, Scaling, Targets, mean

_LEAST_SHARE = 1e-6  # added to each class's, as in XGBoost


class Softmax(Objective):
    name, metric, most_classes = "multi:softprob", "mlogloss", limits.MAX_CLASSES

    def xgboost_settings(self) -> dict[str, dict[str, str]]:
        return {"softmax_multiclass_param": {"num_class": str(self.extent.outputs)}}

    def predictions(self, margins: np.ndarray) -> np.ndarray:
        terms = np.exp(margins - margins.max(axis=1, keepdims=True))
        return terms / terms.cumsum(axis=1)[:, -1:]  # `sum` adds a lone row's terms in another order

    def _base(self, labels: Labels) -> np.ndarray:
        if labels.base_margin is not None:
            raise InputError(
                f"a base margin column has no effect with {self.name}: it would move every class alike"
            )
        return super()._base(labels)

    def _intercept(self, labels: Labels, weights: np.ndarray | None) -> list[float]:
        count = len(labels.classes)
        if self.base_score is not None:
            return [self.base_score] * count
        logs = [math.log(mean(labels.values == k, weights) + _LEAST_SHARE) for k in range(count)]
        return [each - math.fsum(logs) / count for each in logs]

    def intercept_terms(self, labels: Labels) -> np.ndarray:
        shares = (labels.values == np.arange(len(labels.classes))[:, None]) + _LEAST_SHARE
        return np.pad(shares, [(0, 1), (0, 0)], constant_values=1)

    def _encode(self, labels: Labels, scaling: Scaling, common: Targets) -> Targets:
        return replace(common, labels=(labels.values == np.arange(len(common.start))[:, None]) * ONE)

    def _bounds(self, rows: int) -> tuple[int, int]:
        weight = self._weight_of(rows)
        return weight, weight // 2 + weight // ONE

    def gradients(self, party: mpc.Party, margins: mpc.Shared, targets: SharedTargets) -> mpc.Shared:
        p = protocols.softmax(party, margins, mpc.ring(max(self._work.bits, 2 * FRACTION_BITS + 1)))
        centred = (p - ONE // 2).narrow(2 * FRACTION_BITS + 1)
        # 2 p (1 - p) = 1/2 - 2 (p - 1/2)^2, rounded up, and never 0
        square = protocols.multiply(party, centred, centred, FRACTION_BITS + 1)
        h = ONE // 2 - protocols.truncate(party, square - 1, FRACTION_BITS - 1, self._work)
        return self._weigh(party, p.narrow(self._work.bits) - targets.labels, h, targets)

    def losses(self, party: mpc.Party, margins: mpc.Shared, labels: mpc.Shared) -> mpc.Shared:
        """log(sum of e^m) - sum of y m"""
        from protocols.functions import softmax_terms

        scores, terms = softmax_terms(party, margins, mpc.Z64)
        return cross_entropy(party, protocols.log(party, terms.sum(0), len(margins), bits=32), scores, labels)
