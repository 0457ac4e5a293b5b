"""All parties on this machine, each in a process of its own that reads only its own data."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from typing import Any

from mpc.names import check_party_names
from mpc.simulation import simulate
from xgb.agreement import check_terms
from xgb.run.connection import Connection, Listener, load_kernels, perform
from xgb.run.task import Job, Outcome, Request


class Local(Connection):
    """The processes stay from task to task. Their links are made anew, so a failure stops all parties at once.

    `launch` stands in for `simulate`, to run the parties in threads or over other links.
    """

    def __init__(
        self,
        parties: Iterable[str],
        dealer: bool = True,
        on_report: Listener = None,
        launch: Callable[..., dict[str, Any]] = simulate,
    ) -> None:
        check_party_names(names := tuple(parties))
        super().__init__(Job(names), names, dealer, on_report)
        self._launch = launch

    def _run[R: Outcome](self, requests: Mapping[str, Request[R]], claims: ExitStack) -> dict[str, R]:
        requests = type(requests[self.here[0]]).side_by_side(requests)
        # In order of name, so that of two runs that start together one gets all of a folder.
        admitted = {name: self._admit(name, requests[name], claims) for name in sorted(self.here)}
        check_terms({name: admitted[name].terms for name in self.here})
        first = admitted[self.here[0]]
        tasks, dealer = {name: admitted[name] for name in first.order}, self.dealer and first.shared
        return self._launch(perform, tasks, dealer=dealer, on_report=self._report, preload=load_kernels)
