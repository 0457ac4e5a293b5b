"""What is measured: the modes, and the jobs that run through them."""

from dataclasses import dataclass, field, replace
from typing import Any

SLOW_LINK = (100.0, 20.0)


@dataclass(frozen=True)
class Mode:
    """A system under test. `runners` names its program in `bench.runners` for each kind of job."""

    title: str
    runners: dict[str, str]
    parameters: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)  # for the runner
    repeated: bool = True
    fits_slow_links: bool = False


def _ours(title: str, **rest: Any) -> Mode:
    runners = {"train": "simulated", "psi": "simulated", "operations": "operations", "floors": "floors"}
    return Mode(title, runners, **rest)


def _secretflow(title: str, **options: Any) -> Mode:
    runners = dict.fromkeys(("train", "psi", "operations"), "secretflow")
    return Mode(
        f"SecretFlow {title}", runners, options=options, repeated=False, fits_slow_links="scheme" in options
    )


INTERFACES = {
    "engine": "Engine",
    "command_line": "Command line",
    "estimators": "Estimators",
    "standing": "Standing partner",
}


def through(interface: str, dealer: bool) -> str:
    """The name of a mode of the group `interfaces`."""
    return interface.replace("_", "-") + "-no-dealer" * (not dealer)


_THROUGH = {
    through(name, dealer): Mode(
        title, {"interfaces": "interfaces"}, options={"interface": name, "dealer": dealer}, repeated=False
    )
    for dealer in (True, False)
    for name, title in INTERFACES.items()
}
MODES = {
    **_THROUGH,
    "ss": _ours("ssxgb, dealer", fits_slow_links=True),
    "ss-no-dealer": _ours("ssxgb, no dealer", options={"dealer": False}, fits_slow_links=True),
    "ss-hidden": _ours("ssxgb, no dealer, hidden matches", options={"dealer": False, "hide_matches": True}),
    "sgb-ou": _ours("ssxgb sgb", parameters={"mode": "sgb"}, fits_slow_links=True),
    "sgb-paillier": _ours(
        "ssxgb sgb, Paillier", parameters={"mode": "sgb", "scheme": "paillier"}, fits_slow_links=True
    ),
    "ss-tls": Mode("ssxgb, dealer, over TLS", {"train": "deployed"}),
    "ss-serial": _ours("one worker", options={"workers": 1}),
    "ss-workers": _ours("two workers", options={"workers": 2}),
    "ss-ray": _ours("Ray, less its start-up", options={"ray": "local"}, repeated=False),
    "ss-cold": _ours("ssxgb, with start-up and compiling", options={"cold": True}, repeated=False),
    "judged": Mode("ssxgb, dealer", {"train": "judging"}),
    "judged-no-dealer": Mode("ssxgb, no dealer", {"train": "judging"}, options={"dealer": False}),
    "http": Mode("ssxgb, dealer", {"online": "online"}, repeated=False, fits_slow_links=True),
    "http-no-dealer": Mode(
        "ssxgb, no dealer", {"online": "online"}, options={"dealer": False}, repeated=False, fits_slow_links=True
    ),
    "http-xgboost": Mode("XGBoost", {"online": "online"}, options={"clear": True}, repeated=False),
    "psi": _ours("ssxgb", fits_slow_links=True),
    "machine": _ours("this machine"),
    "xgboost": Mode("XGBoost", {"train": "clear"}, fits_slow_links=True),
    "sklearn": Mode("scikit-learn", {"train": "newton"}),
    "sf-glm": _secretflow("SS-GLM"),
    "sf-ss128": _secretflow("SS-XGB"),
    "sf-cheetah": _secretflow("Cheetah", protocol="CHEETAH", ring=64),
    "sf-sgb-ou": _secretflow("SGB", scheme="ou"),
    "sf-sgb-paillier": _secretflow("SGB, Paillier", scheme="paillier"),
    "sf-semi2k": _secretflow("SEMI2K"),
    "sf-psi": _secretflow("RR22"),
}


@dataclass(frozen=True)
class Job:
    """`rows` are a table's rows, an operation's elements or a party's ids, as `kind` has it."""

    title: str
    modes: tuple[str, ...] = ("ss", "ss-no-dealer", "xgboost")
    kind: str = "train"
    rows: int = 20_000
    features: int = 20
    test_rows: int = 10_000
    parties: int = 2
    parameters: dict[str, Any] = field(default_factory=dict)
    constraints: dict[str, int] = field(default_factory=dict)  # on the label holder's columns
    link: tuple[float, float] | None = None  # Mbit/s each way, and ms for a round trip
    ring: int = 64
    bank: bool = False  # on the Bank Marketing data
    scored: bool = False  # its scoring is of interest
    few_ids: int = 0  # the first party's, if it has fewer
    overlap: float = 0  # the share of the ids that match, if the tables have ids


def _job(title: str, trees: int = 10, depth: int = 4, bins: int = 16, **rest: Any) -> Job:
    parameters = {"n_estimators": trees, "max_depth": depth, "max_bin": bins} | rest.pop("parameters", {})
    return Job(title, parameters=parameters, **rest)


def _bank(title: str, *modes: str, trees: int = 14, **parameters: Any) -> Job:
    job = _job(title, trees, 5, 10, parameters={"learning_rate": 0.3, "reg_lambda": 0.1} | parameters)
    return replace(job, modes=modes, rows=36_168, features=16, test_rows=9_043, bank=True)


def _online(title: str, requests: int, *modes: str, **rest: Any) -> Job:
    """`rows` are the partner's, and `test_rows` the requests of many clients at once."""
    job = _job(title, 300, 6, 64, kind="online", modes=("http", "http-no-dealer", *modes), features=40, **rest)
    return replace(job, rows=_MILLION, test_rows=requests)


def _raw(title: str, rows: int) -> Job:
    parameters = {"n_estimators": 3, "max_depth": 3}
    return Job(title, (*_THROUGH,), "interfaces", rows, 16, rows // 8, parameters=parameters)


_MILLION = 1_000_000
_BOTH, _DEALT = ("ss", "ss-no-dealer"), ("ss", "xgboost")
_LINEAR = {"learner": "linear"}
_ALL_COLUMNS = {"first_tree_with_label_holder_feature": False}

GROUPS = {
    "headline": {
        "bank": _bank("Bank", *_BOTH, "ss-tls", "sgb-ou", "xgboost", "sf-ss128", "sf-sgb-ou"),
        "bank-short": replace(_bank("Bank", "ss-no-dealer", "sf-cheetah", trees=3), scored=True),
        "bank-paillier": _bank("Bank", "sgb-paillier", "xgboost", "sf-sgb-paillier", trees=3, **_ALL_COLUMNS),
        "bank-slow": replace(_bank("Bank", *_BOTH, "sgb-ou", "sf-sgb-ou"), link=SLOW_LINK),
        "bank-deep": _bank("Bank, deeper", *_BOTH, "xgboost", trees=100, max_depth=6, max_bin=32),
        "bank-sampled": _bank("Bank, 30% of rows a tree", *_BOTH, "xgboost", subsample=0.3),
    },
    "scale": {
        "100k": _job("100,000 rows", rows=100_000),
        "100k-long": _job("Many trees", trees=100, rows=100_000, modes=_DEALT),
        "1m": _job(
            "A million rows", rows=_MILLION, modes=(*_BOTH, "ss-serial", "ss-workers", "ss-ray", "xgboost")
        ),
        "1m-columns": _job("More columns and bins", bins=32, rows=_MILLION, features=100),
        "10m": _job("Ten million rows", rows=10 * _MILLION, modes=_DEALT),
        "1m-hidden": _job(
            "80% of the ids in common", rows=_MILLION, overlap=0.8, modes=("ss-hidden", "ss-no-dealer", "xgboost")
        ),
        "140k-slow": _job("140,000 rows", bins=10, rows=140_000, features=23, link=SLOW_LINK, modes=_BOTH),
    },
    "judging": {
        "bank-judged": _bank("Bank", "judged", "judged-no-dealer"),
        "1m-judged": _job("A million rows", rows=_MILLION, test_rows=100_000, modes=("judged",)),
    },
    "linear": {
        "bank-linear": replace(_bank("Bank, as numbers", *_BOTH, "sklearn", "sf-glm"), parameters=_LINEAR),
        "1m-linear": Job("A million rows", ("ss", "sklearn"), rows=_MILLION, features=50, parameters=_LINEAR),
    },
    "engine": {
        "operations-64": Job("64-bit ring", ("ss", "sf-semi2k"), "operations", _MILLION),
        "operations-128": Job("128-bit ring", ("ss", "sf-semi2k"), "operations", _MILLION, ring=128),
        "psi-1m": Job("A million", ("psi", "sf-psi"), "psi", _MILLION),
        "psi-10m": Job("Ten million", ("psi", "sf-psi"), "psi", 10 * _MILLION),
        "psi-uneven": Job("Uneven", ("psi", "sf-psi"), "psi", 10 * _MILLION, few_ids=10_000),
        "floors": Job("Floors", ("machine",), "floors", 65_536),
    },
    "service": {
        "online": _online("On loopback", 100_000, "http-xgboost"),
        "online-slow": _online("On a thin link", 3_000, link=SLOW_LINK),
    },
    "interfaces": {"raw-small": _raw("A small table", 2_000), "raw-large": _raw("A large table", 200_000)},
    "variety": {
        "few-rows": _job("Few rows", rows=500),
        "many-features": _job("Many features", trees=2, rows=5_000, features=2_000),
        "many-bins": _job("Many bins", trees=3, bins=256),
        "deep": _job("Deep trees", trees=3, depth=8),
        "many-classes": _job("26 classes", trees=2, parameters={"objective": "multi:softprob", "num_class": 26}),
        "tweedie": _job("Tweedie", parameters={"objective": "reg:tweedie"}),
        "monotone": _job("Monotone", parameters={"monotone": True}, constraints={"x0": 1, "x2": 1}),
        "early-stopping": _job(
            "Early stopping", trees=20, parameters={"validation_fraction": 0.2, "early_stopping_rounds": 3}
        ),
        "three-parties": _job("Three parties", parties=3, modes=_DEALT),
        "four-parties": _job("Four parties", parties=4, modes=_DEALT),
        "score-one": _job("One row", test_rows=1, scored=True),
        "score-1m": _job("A million rows", test_rows=_MILLION, scored=True),
        "sgb-1m": _job("A million rows", 1, rows=_MILLION, modes=("sgb-ou", "xgboost"), parameters=_ALL_COLUMNS),
        "first-run": _job("The first run", rows=500, modes=("ss-cold",)),
    },
}
JOBS = {name: job for group in GROUPS.values() for name, job in group.items()}

# Each job of a series has ten times as much as the one before.
GROWTH = {"rows": ("100k", "1m", "10m"), "trees": ("100k", "100k-long")}
PROFILED = (("bank", "ss"), ("bank", "ss-no-dealer"), ("1m", "ss-serial"))
