"""The one way to disclose anything: check the consent, record the disclosure, and only then open the value.

Outside this module no code in `xgb` opens a share or sends a message, but for the public facts of
`xgb.agreement`. A test holds the source to that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from mpc.errors import InputError
from xgb.disclosures import Consent, Disclosure, recipients
from xgb.matching import Matching

if TYPE_CHECKING:  # a launcher imports this, and loads no kernels
    from mpc.party import Party
    from mpc.shares import Share, Shared


@dataclass(frozen=True)
class Opening:
    """Leave to disclose something to the parties `to`. Only `Gate.open` gives one.

    Like a protocol, each method takes the party first. So it also serves among fewer parties, and at a worker.
    """

    to: tuple[str, ...]

    def _check(self, names: Sequence[str]) -> None:
        if strangers := set(names) - set(self.to):
            raise RuntimeError(f"this disclosure is not for {min(strangers)}")

    def reveal(self, party: Party, x: Share, to: str | None = None) -> Any:
        """A shared value at `to`, or at all of the `party`'s names. The others get None."""
        self._check([to] if to else party.names)
        return party.reveal(x, to)

    def hand_over(self, party: Party, x: Shared) -> Shared | None:
        """A shared value as shares among the recipients alone."""
        return party.hand_over(x, self.to)

    def send(self, party: Party, peer: str, value: Any) -> None:
        """Send a private value: an array as its bytes, and anything else as JSON."""
        self._check([peer])
        if isinstance(value, np.ndarray):
            party.links.send(peer, value)
        else:
            party.links.send_json(peer, msgspec.to_builtins(value))

    def tell(self, party: Party, sender: str, values: Sequence[float], dtype: str = "<f8") -> list[float]:
        """The sender's numbers at every recipient, in binary, so that the size tells nothing.

        The others pass as many zeros, and those who are no recipients get them back.
        """
        own = np.array(values, dtype)
        if party.name == sender:
            for peer in set(self.to) - {sender}:
                self.send(party, peer, own)
            party.links.flush()
        elif party.name in self.to:
            own = party.links.receive(sender, own.nbytes).view(dtype)
        return own.tolist()

    def through[T](self, protocol: Callable[..., T], party: Party, *arguments: Any) -> T:
        """Run a protocol whose own output is the disclosure, as set intersection's is."""
        return protocol(party, *arguments)


class Gate:
    """One party's consent and record, for one task. All parties pass it at the same points, and so record alike.

    `label_holder` is None until a training job has found out who that is. `matching` is the join on which the
    parties have agreed, and which the consent covers.
    """

    def __init__(
        self, party: Party, consent: Consent, label_holder: str | None, matching: Matching | None = None
    ) -> None:
        self.matching = matching or Matching()
        self._party, self._consent, self.label_holder = party, consent, label_holder
        self.record: dict[tuple[Disclosure, tuple[str, ...]], str] = {}  # the sentence, by kind and recipients

    def allowed(self, kind: Disclosure) -> tuple[str, ...]:
        return recipients(self._consent.get(kind, ()), self._party.names, self.label_holder)

    def open(self, kind: Disclosure, *to: str, iteration: str = "iteration") -> Opening:
        """Disclose to these parties, or else to all who are allowed. The record is reported before that can be.

        `iteration` is what the learner calls one, for a sentence that speaks of them.
        """
        party, holder, to = self._party, self.label_holder, to or self.allowed(kind)
        others = ", ".join(name for name in party.names if name != holder)
        sentence = kind.sentence.format(
            to=", ".join(to) or "nobody", holder=holder, others=others, iteration=iteration
        )
        if not to or not set(to) <= set(self.allowed(kind)):
            raise InputError(f"there is no consent to this disclosure: {sentence}")
        if (kind, to) not in self.record:
            self.record[kind, to] = sentence
            party.report(("disclosed", kind, to, sentence))
        return Opening(to)


def in_the_clear(alone: Party, x: Share) -> Any:
    """The value of a share that has no other holder, which discloses nothing."""
    if alone.others:
        raise RuntimeError("only a party that is alone has its values in the clear")
    return alone.reveal(x)
