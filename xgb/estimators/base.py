"""What the classifier and the regressor share: each method is one task, run by all parties."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mpc.errors import InputError
from xgb.data.labels import require_evident_order
from xgb.estimators.arguments import Examples, one_each, printer, refuse_others, validation_rows
from xgb.estimators.classes import Classes
from xgb.estimators.layout import Layout, Pooled
from xgb.estimators.seats import Seat
from xgb.estimators.settings import Settings
from xgb.estimators.trained import VERSION, Trained, check_version
from xgb.estimators.training import train
from xgb.learning.parameters import JobParameters
from xgb.matching import Matching
from xgb.objectives import Logistic
from xgb.run.connection import Listener
from xgb.run.local import Local
from xgb.run.progress import showing
from xgb.run.task import Outcome, Request
from xgb.tasks.evaluate import Evaluate
from xgb.tasks.importance import KINDS, Importance
from xgb.tasks.predict import Predict, PredictOutcome
from xgb.tasks.reveal import Reveal
from xgb.tasks.screen import Screen, ScreenOutcome
from xgb.tasks.train import Train
from xgb.text import quoted


class SecureEstimator(Settings):
    """The base of all estimators. A learner's own are these with its `Settings`."""

    _objectives: ClassVar[tuple[str, ...]]

    def _classes_and_objective(self, rows: Examples) -> tuple[Classes | None, str]:
        """What these labels call for."""
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        base_margin: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        xgb_model: SecureEstimator | str | os.PathLike[str] | None = None,
        verbose: bool | int | None = False,
        **others: Any,
    ) -> Self:
        """Train on a pandas or Polars frame, or an array, dense or sparse.

        With `eval_set=[(X, y)]`, `validation_fraction` or callbacks, each boosting round's loss is opened to the
        label holder. `xgb_model` is a fitted estimator or a model folder, which gets `n_estimators` more of them.
        `verbose` prints the metrics that are opened anyway, of every one or of every n-th.
        """
        refuse_others("fit", others)
        rows = Examples.of(X, y, sample_weight, base_margin)
        held, titles = validation_rows((X, y), eval_set, sample_weight_eval_set, base_margin_eval_set)
        start = None if xgb_model is None else self._model_of(xgb_model)
        layout, seat = self._layout(rows.pooled, start), self._seat()
        classes, objective = (
            (start.classes, start.parameters.objective) if start else self._classes_and_objective(rows)
        )
        parameters = self._parameters(objective, seat.job.parameters({}, {}) if seat else None)
        self._check_objective(parameters)
        classes = self._with_positive(classes, parameters)
        callbacks = self.callbacks or ()
        if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
            raise InputError("callbacks must be a list of functions of (count, metrics)")
        requests = self._requests(parameters, layout, classes, rows, held, start)
        outcomes, self.report_ = train(requests, self._run, [*printer(verbose, titles), *callbacks])

        parts = {party: outcome.model for party, outcome in outcomes.items() if outcome.model}
        outcome, margin = outcomes[layout.holder], requests[layout.holder].base_margin
        self._adopt(Trained(parts, outcome.parameters, outcome.rounds_kept, layout, classes, margin))
        self.evals_result_: dict[str, dict[str, list[float]]] = {}
        for metrics in outcome.history:
            for name, value in metrics.items():
                where, _, metric = name.partition("-")
                self.evals_result_.setdefault(titles[where], {}).setdefault(metric, []).append(value)
        return self

    def _seat(self) -> Seat | None:
        if self.job is None and self.ids is not None:
            raise InputError("ids needs job: in a simulation X has all parties' columns, row by row")
        if self.job is not None and self.parties is not None:
            raise InputError("with job, X has only this party's columns and ids: leave parties unset")
        return Seat.of(self.job, self.as_party, self.key)

    def _layout(self, pooled: Pooled, start: Trained | None) -> Layout:
        if start is None:
            seat = self._seat()
            return Layout.of_one(pooled, seat.party, self.ids) if seat else Layout.assign(pooled, self.parties)
        if self.parties is not None:
            asked = Layout.assign(start.layout.match(pooled, type(self).__name__), self.parties)
            if asked.holder != start.layout.holder or any(
                set(names) != set(start.layout.owned.get(party, ())) for party, names in asked.owned.items()
            ):
                raise InputError("xgb_model was trained with other parties or columns; leave parties unset")
        return start.layout

    def _with_positive(self, classes: Classes | None, parameters: JobParameters) -> Classes | None:
        if classes is None or parameters.as_objective().most_classes != 2:
            if self.positive is not None:
                raise InputError(f"positive is for {Logistic.name}, not {parameters.objective}")
            return classes
        return classes if self.positive is None else classes.with_positive(self.positive)

    def _requests(
        self,
        parameters: JobParameters,
        layout: Layout,
        classes: Classes | None,
        rows: Examples,
        held: Examples | None,
        start: Trained | None,
    ) -> dict[str, Train]:
        if held is not None and held.weight is not None and rows.weight is None:
            rows = replace(rows, weight=np.ones(len(rows.y)))  # validation takes its columns' roles from training
        if held is not None and (held.base_margin is None) != (rows.base_margin is None):
            raise InputError("base_margin and base_margin_eval_set go together: give both or neither")
        if start is not None:
            _check_margin(start, rows.base_margin)
        if held is not None and held.weight is None and rows.weight is not None:
            held = replace(held, weight=np.ones(len(held.y)))
        validation = self._labelled(layout, classes, held) if held else {}
        signs = layout.constraints(self.monotone_constraints)
        positive = classes.positive if classes and parameters.as_objective().most_classes == 2 else None
        about = "a monotone constraint" if signs else parameters.about_positive
        settled = self.positive is not None or (start and start.parameters.about_positive)
        if classes and positive and about and not settled:
            require_evident_order(classes.values[:: -1 if classes.turned else 1].tolist(), about, "positive={!r}")
        watched = held or parameters.validation_fraction or self.callbacks
        requests = {
            party: Train(
                **source,
                **self._own_work(layout),
                params=dict.fromkeys(parameters.specs()) | parameters.to_dict(),  # so that none is inherited
                constraints={name: signs[name] for name in layout.owned[party] if name in signs},
                validation=validation[party]["data"] if validation else None,
                metrics_to=() if watched and self.job is None else None,  # or else the job file decides
                auc=bool(self.auc),
                continue_from=start.parts[party] if start else None,
            )
            for party, source in self._labelled(layout, classes, rows).items()
        }
        return requests | {layout.holder: replace(requests[layout.holder], positive=positive)}

    def _labelled(self, layout: Layout, classes: Classes | None, rows: Examples) -> dict[str, dict[str, Any]]:
        """Each party's source as keywords, with the names of the label holder's further columns."""
        label, weight, margin = map(layout.spare_name, ("y", "sample_weight", "base_margin"))
        extras = {
            label: classes.column(rows.y) if classes else rows.y,
            weight: rows.weight,
            margin: rows.base_margin,
        }
        present = {name: column for name, column in extras.items() if column is not None}
        categorical = layout.select(self.categorical, "categorical")
        sources = layout.sources(layout.match(rows.pooled, type(self).__name__), present, categorical)
        sources[layout.holder] |= {
            role: name for role, name in (("weight", weight), ("base_margin", margin)) if name in present
        }
        return {party: source | {"label": label} for party, source in sources.items()}

    def screen(self, X: Any, y: Any, sample_weight: Any = None, *, correlations: bool = False) -> ScreenOutcome:
        """A disclosure: each column's information value or best gain, in `figures`. It needs no `fit`."""
        rows, seat = Examples.of(X, y, sample_weight, None), self._seat()
        layout, (classes, objective) = self._layout(rows.pooled, None), self._classes_and_objective(rows)
        parameters = self._parameters(objective, seat.job.parameters({}, {}) if seat else None)
        asked: dict[str, Any] = {
            "params": parameters.to_dict(),
            "correlations": correlations,
            "real_names": not seat,
        }
        sources = self._labelled(layout, classes, rows)
        outcomes = self._run({party: Screen(**source, **asked) for party, source in sources.items()})
        figures = {party: own for each in outcomes.values() for party, own in each.figures.items()}
        return replace(outcomes[layout.holder], figures=figures)

    def evaluate(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> dict[str, Any]:
        """A disclosure: the metrics that suit the objective, with no row's score opened."""
        model, rows = self._fitted(), Examples.of(X, y, sample_weight, base_margin)
        _check_margin(model, rows.base_margin)
        asked: dict[str, Any] = self._own_work(model.layout) | {"rounds": _first_iterations(iteration_range)}
        sources = self._labelled(model.layout, model.classes, rows)
        requests = {party: Evaluate(**own, **asked, model=model.parts[party]) for party, own in sources.items()}
        return self._run(requests)[model.layout.holder].metrics or {}

    def _own_work(self, layout: Layout) -> dict[str, Any]:
        """What training and scoring ask alike."""
        drifting = layout.select(self.allow_drift, "allow_drift")
        return {"allow_drift": drifting, "workers": self.workers, "ray": self.ray, **Matching.named_by(self)}

    def _run[R: Outcome](self, requests: Mapping[str, Request[R]], listener: Listener = None) -> dict[str, R]:
        seat = self._seat()
        if seat is not None and list(requests) != [seat.party]:
            raise InputError(f"this model has the parts of {', '.join(requests)}, so it takes no job file")
        with showing(self.progress if seat else bool(self.progress), listener) as shown:
            if seat is None:
                return Local(requests, self.dealer, shown).run(requests)
            return seat.run(requests, self.dealer, shown)

    def _check_objective(self, parameters: JobParameters) -> None:
        if not isinstance(parameters, self._parameters_class):
            raise InputError(f"{type(self).__name__} cannot take a model of the learner {parameters.learner}")
        if parameters.objective not in self._objectives:
            choices = " or ".join(self._objectives)
            raise InputError(f"{type(self).__name__} takes the objective {choices}, not {parameters.objective}")

    def _model_of(self, source: Any) -> Trained:
        if not isinstance(source, SecureEstimator | str | os.PathLike):
            raise InputError(f"a model must be a fitted estimator or a folder, not a {type(source).__name__}")
        if isinstance(source, SecureEstimator):
            model = source._fitted()
        else:
            model = Trained.load(Path(source).expanduser(), seat.party if (seat := self._seat()) else None)
        self._check_objective(model.parameters)
        return model

    def _adopt(self, model: Trained) -> None:
        self._model = model
        self._importances: dict[str, dict[str, dict[str, float]]] = {}
        self.n_features_in_, self.best_iteration_ = len(model.layout.names), model.rounds - 1
        self.parties_ = {party: list(names) for party, names in model.layout.owned.items()}
        self.__dict__.pop("feature_names_in_", None)
        if model.layout.named and not model.layout.numbered:
            self.feature_names_in_ = np.array(model.layout.names, object)
        if model.classes is not None:
            self.classes_, self.n_classes_ = model.classes.values, len(model.classes.values)

    def _fitted(self) -> Trained:
        check_is_fitted(self)
        return self._model

    def _predict(self, data: Any, base_margin: Any, span: tuple[int, int] | None, **more: Any) -> PredictOutcome:
        model = self._fitted()
        layout = model.layout
        pooled = layout.match(Pooled.of(data), type(self).__name__)
        offsets, name = one_each(base_margin, pooled.rows, "base_margin"), layout.spare_name("base_margin")
        _check_margin(model, offsets)
        extras = {} if offsets is None else {name: offsets}
        asked: dict[str, Any] = self._own_work(layout) | {
            **more,
            "rounds": _first_iterations(span),
            "base_margin": next(iter(extras), None),
        }
        sources = layout.sources(pooled, extras)
        requests = {party: Predict(**own, **asked, model=model.parts[party]) for party, own in sources.items()}
        return self._run(requests)[layout.holder]

    def _scores(self, data: Any, margins: bool, base_margin: Any, span: tuple[int, int] | None) -> np.ndarray:
        """Predictions or margins: (rows,), or (rows, classes) for more than one output."""
        outcome = self._predict(data, base_margin, span)
        scores = outcome.margins if margins else outcome.predictions
        assert scores is not None
        return scores.ravel() if scores.size == outcome.rows else scores

    def _contributions(
        self, data: Any, base_margin: Any, span: tuple[int, int] | None
    ) -> tuple[np.ndarray, list[str]]:
        """As XGBoost's: (rows, [classes,] the columns in their order in training, and then the bias).

        Between machines, each partner's sum or groups stand before the bias. Their names come second.
        """
        outcome = self._predict(data, base_margin, span, contributions=True, _by_column=True)
        layout, (*_, bias) = self._model.layout, outcome.contributions.values()
        found: dict[str, np.ndarray] = {}
        for party, names in layout.owned.items():
            own = [outcome.contributions[name] for name, owner in outcome.owners.items() if owner == party]
            found |= dict(zip(names, own, strict=True))
        absent = [name for name, owner in outcome.owners.items() if owner not in layout.owned]
        columns = [found.get(name, np.zeros_like(bias)) for name in layout.names]
        return np.stack([*columns, *(outcome.contributions[name] for name in absent), bias], -1), absent

    def explain(self, X: Any, *, base_margin: Any = None, iteration_range: tuple[int, int] | None = None) -> Any:
        """A disclosure: what `pred_contribs` gives, as a `shap.Explanation` with names and X's values."""
        try:
            import shap
        except ImportError:
            raise InputError("explain needs shap: pip install shap") from None
        values, absent = self._contributions(X, base_margin, iteration_range)
        layout, used = self._model.layout, set(self._model.layout.used)
        places = [place for place, name in enumerate(layout.names) if name in used]
        names = [layout.names[place] for place in places]
        columns = layout.match(Pooled.of(X), type(self).__name__).columns
        shown = [np.asarray(columns[name]) for name in names] + [np.full(len(values), np.nan)] * len(absent)
        numeric = all(column.dtype.kind in "biuf" for column in shown)
        return shap.Explanation(
            np.moveaxis(values[..., [*places, *range(len(layout.names), values.shape[-1] - 1)]], -1, 1),
            values[..., -1],
            np.array(shown, float if numeric else object).T,
            feature_names=names + absent,
            output_names=list(map(str, self.classes_)) if values.ndim > 2 else None,
        )

    def importances(self) -> dict[str, dict[str, dict[str, float]]]:
        """A disclosure: by party and column, the `weight`, `gain`, `cover`, `total_gain` and `total_cover`."""
        model = self._fitted()
        if not self._importances:
            outcomes = self._run({name: Importance(model=part) for name, part in model.parts.items()})
            for party, names in model.layout.owned.items():
                self._importances[party] = dict(zip(names, outcomes[party].importances.values(), strict=True))
        return self._importances

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of `importance_type`. Reading it makes the disclosure of `importances`."""
        if (kind := self.importance_type or "gain") not in KINDS:
            raise InputError(f"importance_type must be one of {', '.join(KINDS)}")
        found = {name: each for own in self.importances().values() for name, each in own.items()}
        values = [found[name][kind] if name in found else 0.0 for name in self._model.layout.names]
        return np.array(values) / (sum(values) or 1)

    def reveal(self, path: str | os.PathLike[str] | None = None) -> dict[str, Any]:
        """A disclosure: the whole model as XGBoost's JSON, which is also written to `path` if one is given."""
        model = self._fitted()
        to, out = model.layout.holder, None if path is None else Path(path).expanduser()
        document = self._run({name: Reveal(model=part, to=to, out=out) for name, part in model.parts.items()})
        return document[to].model or {}

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write each party's part into a model folder, which the command line reads too."""
        self._fitted().save(Path(folder).expanduser(), overwrite)

    @classmethod
    def load(cls, folder: str | os.PathLike[str], **seat: Any) -> Self:
        """A fitted estimator, from a folder that `save` or `ssxgb train` wrote.

        Between machines, give `job`, `as_party` and `key` too.
        """
        model = cls(**seat)._model_of(folder)
        estimator = cls(**model.parameters.changed() | seat)
        estimator._adopt(model)
        if model.classes is not None and model.classes.turned:
            estimator.positive = model.classes.values.tolist()[0]
        if estimator.job is None:
            estimator.parties = dict(estimator.parties_)
        else:
            estimator.ids = list(model.layout.ids) or None
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_version": VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """What a pickle of version 1 lacks, the classes' defaults supply."""
        check_version("the pickled estimator", state.pop("_version", 1))
        super().__setstate__(state)

    def __dir__(self) -> list[str]:
        # scikit-learn's version reads every attribute, so a notebook that showed the estimator would disclose.
        return [name for name in object.__dir__(self) if name != "feature_importances_" and hasattr(self, name)]

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _check_margin(model: Trained, base_margin: np.ndarray | None) -> None:
    if model.base_margin and base_margin is None:
        raise InputError("the model was trained with a base margin, so it needs base_margin for these rows too")


def _first_iterations(span: tuple[int, int] | None) -> int | None:
    """XGBoost's `iteration_range`, in which (0, 0) stands for all."""
    match span:
        case None:
            return None
        case 0, int() | np.integer() as stop:
            return int(stop) or None
    raise InputError(f"iteration_range must be (0, k), for the first k boosting rounds, not {quoted(span)}")
