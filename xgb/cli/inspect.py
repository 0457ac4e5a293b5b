"""ssxgb inspect"""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from xgb.cli import flags
from xgb.cli.display import Display
from xgb.cli.parser import command
from xgb.cli.summary import say, size
from xgb.files.envelope import parts_in, unseal
from xgb.text import counted

if TYPE_CHECKING:
    from xgb.files.storage import Part


def add(commands: Any) -> None:
    parser = command(commands, "inspect", run, "MODEL")
    parser.add_argument(
        "path", nargs="?", type=flags.path, metavar="MODEL", help="a model folder, or one file of it"
    )
    parser.add_argument("--model", type=flags.path, help="the same, as a flag")
    parser.set_defaults(fail=parser.error)


def run(given: Namespace) -> None:
    """Say what a party's part of a model is, and what it can and cannot tell."""
    paths = parts_in(given.path or given.model or given.fail("name a model folder or file"))
    with Display(given.quiet):
        from xgb.files.storage import load
    parts = [load(path) for path in paths]
    for path, part in zip(paths, parts, strict=True):
        say(f"{path} ({size(path.stat().st_size)}, format version {unseal(path).version})")
        say(*(f"  {heading:13}{text}" for heading, text in _facts(part)), "")
    if len({part.model.run for part in parts}) > 1:
        say("These parts come from different runs, and cannot be used together.")


def _facts(part: Part) -> list[tuple[str, str]]:
    from xgb.learners import learner_of

    model, shape, record = part.model, part.model.shape, part.record
    parameters = shape.parameters
    changed = [f"{name}={value}" for name, value in parameters.changed().items()]
    join = [record.matching.join, *(name for name, value in vars(record.matching).items() if value is True)]
    roles = [("label", record.label), ("weight", record.weight), ("base margin", record.base_margin)]
    columns = [f"{each.name} ({each.kind})" for each in model.schema.columns]
    roles += [*(("id", name) for name in record.ids), *(("dropped", name) for name in record.dropped)]
    columns += [f"{name} ({role})" for role, name in roles if name]
    trees, can, cannot = learner_of(parameters).describe(model)
    own = f"the above, and {model.party}'s own bucket edges and categories, with how many rows fell in each"
    own += ", the base score, and any metrics that were opened" * bool(model.scaling)
    return [
        ("Part", f"{model.party}'s, among {', '.join(shape.parties)}; {shape.label_holder} holds the label"),
        ("Run", model.run),
        ("Model", f"{trees}, {parameters.objective}, mode {parameters.mode}, from {counted(shape.rows, 'row')}"),
        ("Parameters", ", ".join(changed) or "the defaults"),
        *([("Join", ", ".join(join))] if record.ids else []),
        ("Columns", ", ".join(columns) or "none"),
        *([("Classes", ", ".join(model.scaling.classes))] if model.scaling and model.scaling.classes else []),
        ("Can tell", "; ".join(filter(None, [own, can]))),
        ("Cannot tell", cannot),
    ]
