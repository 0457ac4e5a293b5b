"""What training a linear learner takes, roughly. The prices are measured on two parties and logistic loss."""

from dataclasses import dataclass

from protocols.lattice.fourier import DEGREE
from xgb.learning.learner import Estimate
from xgb.linear.shape import PLACES, SAMPLE_STRIDE, LinearShape

_WORD, _ROW_MEMORY, _USUAL_STEPS = 8, 300, 7


@dataclass(frozen=True)
class _Prices:
    """Of one step: for each row, cell of the matrix, cell times a term, term, and term cubed."""

    row: float
    cell: float
    product: float
    pivot: float
    cube: float

    def of(self, shape: LinearShape, cells: float) -> float:
        terms = shape.terms
        return (
            shape.rows * self.row
            + cells * (self.cell + terms * self.product)
            + terms * self.pivot
            + terms**3 * self.cube
        )


# With a dealer, and without
_BYTES = {True: _Prices(520, 33, 0, 8e4, 12), False: _Prices(1200, 150, 0, 7e5, 2000)}
_SECONDS = {True: _Prices(5e-7, 2e-8, 1e-10, 3e-3, 1e-8), False: _Prices(5e-6, 2e-7, 2e-9, 8e-3, 3e-6)}
_PIVOT_ROUNDS = {True: 30, False: 34}


def memory(shape: LinearShape, dealer: bool) -> dict[str, int]:
    """A matrix that is shared is kept three times. Without a dealer there are its planes too, and their hints."""
    cells, element = shape.rows * shape.terms, shape.ring.dtype.itemsize
    matrix = cells * (_WORD + element * (3 if shape.shared else 1))
    if not dealer:
        bits = 2 * shape.ring.bits if shape.shared else PLACES + shape.largest.bit_length() + 1
        matrix += cells * bits // 8 + 3 * shape.terms * bits * DEGREE * _WORD
    return {"the number of rows or of columns": matrix + shape.rows * _ROW_MEMORY}


def estimate(shape: LinearShape, dealer: bool) -> Estimate:
    """For as many steps as a fit usually takes."""
    steps, parties = min(shape.iterations, _USUAL_STEPS), len(shape.parties)
    spared = shape.rough_steps * (1 - 1 / SAMPLE_STRIDE) / steps if dealer else 0
    cells = shape.rows * shape.terms * (1 - spared) * (2 if shape.shared and not dealer else 1)
    traffic = steps * _BYTES[dealer].of(shape, cells) * (parties * (parties - 1) + 1) / 3
    rounds = steps * (shape.terms + 2) * _PIVOT_ROUNDS[dealer]
    return Estimate(round(traffic), rounds, steps * _SECONDS[dealer].of(shape, cells))
