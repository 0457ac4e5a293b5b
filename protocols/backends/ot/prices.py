"""What rounds and OTs are worth, in bits sent by both parties together. Protocols choose their methods by them."""

from mpc.ot.transfers import Transfers

# An OT takes 3.4 bits to make and to choose by. The rest stands for its processor time.
TRANSFER = 12
ROUND = 2_000_000  # at 100 Mbit/s each way, and 20 ms there and back
_STRANDS = 4


def round_price(transfers: Transfers) -> int:
    """Protocols that run side by side are mostly alike, and share the rounds that they add."""
    return ROUND // _STRANDS if transfers.rounds.shared else ROUND
