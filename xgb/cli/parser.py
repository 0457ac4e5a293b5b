"""Argument parsing whose errors are one line, and offer the nearest spelling."""

import argparse
import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from mpc.errors import InputError
from xgb.text import nearest
from xgb.trees.foreign import ALIASES, SETTINGS, check


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Name a misspelt flag first: it is often why a required one seems to be missing."""
        known = self._option_string_actions
        for word in args:
            if word == "--" or (self._subparsers and not word.startswith("-")):
                break  # the rest is a command's
            if re.match(r"--\w", word) and (name := word.partition("=")[0]) not in known:
                if "--learner" in known and name in (foreign := {flag(each): each for each in SETTINGS}):
                    read = partial(_check_setting, foreign[name])
                    self.add_argument(name, type=read, dest="foreign", help=argparse.SUPPRESS)
                    continue
                spellings = {flag(alias): flag(ours) for alias, ours in ALIASES.items() if flag(ours) in known}
                meant = nearest(name.lower().replace("_", "-"), [*known, *spellings], 0.7)
                advice = f"; did you mean {spellings.get(meant, meant)}?" if meant else ""
                self.error(f"unknown flag {name}{advice}")
        return super().parse_known_args(args, namespace)


def _check_setting(name: str, text: str) -> None:
    """Another library's setting is a flag only to be refused by name, unless its value changes nothing."""
    value: Any = text
    with suppress(ValueError, RecursionError):
        value = json.loads(text.lower())
    try:
        check(name, value)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


class ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print("ssxgb", version("ssxgb"))
        parser.exit()


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def command(commands: Any, name: str, run: Callable[[argparse.Namespace], None], usage: str) -> Parser:
    """Declare a command. Its help is the docstring of `run`."""
    text = run.__doc__ or ""
    parser = commands.add_parser(name, help=text.partition("\n")[0], description=text, usage=f"%(prog)s {usage}")
    parser.prog = f"ssxgb {name}"
    parser.set_defaults(run=run)
    parser.add_argument("--quiet", action="store_true", help="show no progress and no notes")
    return parser
