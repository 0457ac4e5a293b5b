"""Every kind of thing that a task can disclose, and consent to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

# Recipients that a request may name before it knows who they are. No party can have such a name.
HOLDER, EVERYONE = "the label holder", "every party"


class Audience(Enum):
    """Whom a job file may list as a result's recipients, if it lists any."""

    ANYONE = "can list any party"
    WITH_HOLDER = "must list {holder}, through whom the figures pass"
    HOLDER_ALONE = "can list only {holder}, who has the labels"
    PARTNERS = "must list all parties but {holder}"
    ALL = "must list all parties"


@dataclass(frozen=True)
class Disclosure:
    """`sentence` is for the record, and may name {to}, the label's {holder}, the {others} and an {iteration}.

    One with a `key` is consented to under [disclose] in the job file, where `ssxgb init` explains it by `hint`.
    The others follow from a task's terms, such as its mode, on which all parties agree before it starts.
    """

    sentence: str
    key: str = ""
    hint: str = ""
    audience: Audience = Audience.ANYONE


type Consent = Mapping[Disclosure, tuple[str, ...]]  # who may receive each

SCORES = Disclosure("The scores were opened to {to}.", "scores", "the predictions")
METRICS = Disclosure(
    "Each {iteration}'s loss was opened to {to}.", "metrics", "each boosting round's loss", Audience.WITH_HOLDER
)
AUC = Disclosure(
    "Each {iteration}'s validation AUC was opened to {to}.",
    "auc",
    "each boosting round's validation AUC",
    Audience.HOLDER_ALONE,
)
IMPORTANCE = Disclosure(
    "Each party learned the importances, or the coefficients, of its own features.",
    "importance",
    "each learns that of its own features",
    Audience.ALL,
)
MODEL = Disclosure(
    "The whole model was opened to {to}, with the parties' column names, thresholds, means and categories.",
    "reveal",
    "the whole model, with everyone's column names and thresholds",
)
CONTRIBUTIONS = Disclosure(
    "Each row's contributions by column, group or party were opened to {to}, with the groups' names.",
    "contributions",
    "each row's SHAP values, by the recipient's columns and the others' groups",
)
REASONS = Disclosure(
    "Each row's most adverse columns, groups or parties were named to {to}, who was told all the groups' names.",
    "reasons",
    "the names of each row's most adverse contributions, and no values",
)
LOOKUPS = Disclosure(
    "The ids that {holder} scored online went to {to}, and {holder} learned which of them all parties have.",
    "lookups",
    "the ids that are scored online",
    Audience.PARTNERS,
)
SCREEN = Disclosure(
    "Each party learned the information value, or the best gain, of each of its own columns.",
    "screen",
    "each learns the information value of its own columns",
    Audience.ALL,
)
SCREEN_OTHERS = Disclosure(
    "The figures of the other parties' columns went to {to}, under names that their owners chose.",
    "screen_others",
    "that of the others' columns, under names that they choose",
    Audience.HOLDER_ALONE,
)
CORRELATIONS = Disclosure(
    "The correlations of all numeric columns were opened to {to}, under names that their owners chose.",
    "correlations",
    "those of all numeric columns, when screening",
)
EVALUATION = Disclosure(
    "The model's metrics on these rows were opened to {to}.",
    "evaluate",
    "a model's metrics on labelled rows, and no row's score",
    Audience.WITH_HOLDER,
)
KEYED = {
    each.key: each
    for each in (
        SCORES,
        LOOKUPS,
        CONTRIBUTIONS,
        REASONS,
        METRICS,
        AUC,
        IMPORTANCE,
        MODEL,
        SCREEN,
        SCREEN_OTHERS,
        CORRELATIONS,
        EVALUATION,
    )
}

CLASSES = Disclosure("The names of the classes went to {to}.")
COMMON_IDS = Disclosure("Matching ids showed every party how many ids the others have, and which ids all have.")
PAIRED_IDS = Disclosure(
    "Matching ids showed every party how many ids the others have, {holder} which of its ids each of them has, "
    "and {others} which of their own {holder} has."
)
REPEATS = Disclosure("The many-to-one join showed {others} how often each of {holder}'s ids repeats.")
MATCH_COUNT = Disclosure(
    "Matching ids showed both parties how many ids each has and how many match, but not which."
)
STOPPING = Disclosure("Early stopping showed every party when to stop, and the best {iteration}.")
CONVERGENCE = Disclosure("After each Newton step, every party learned whether the fit had converged.")
SECUREBOOST = Disclosure(
    "Mode sgb showed the trees' shapes and who owns each split to all, the bucket sums to {holder}, "
    "and which rows share a node to {others}."
)
PLAIN = Disclosure("Mode plain protects nothing: treat every party's data as seen by the others.")
EARLIER_SCORES = Disclosure("The training rows' scores under the earlier trees were opened to {to}.")
VALIDATION_SHARES = Disclosure("Only {to} held shares of the validation scores, and those add up to the scores.")


def recipients(listed: Sequence[str], parties: Sequence[str], holder: str | None) -> tuple[str, ...]:
    """The parties that a list stands for, in their order."""
    return tuple(name for name in parties if {name, EVERYONE, HOLDER if name == holder else name} & set(listed))
