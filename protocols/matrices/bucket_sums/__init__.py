"""Histograms: v @ M, for shared vectors v and the parties' private selectors M, side by side.

Each party sends its share of v to each owner under a mask. The owner sums what it hears by bucket, and the masks'
part is taken out again. The two methods differ in the mask, not in the result.
"""

from protocols.matrices.bucket_sums.dense import DenseSums
from protocols.matrices.bucket_sums.lattice import MAX_BLOCK_ROWS, LatticeSums, noise_bits

__all__ = ["MAX_BLOCK_ROWS", "DenseSums", "LatticeSums", "noise_bits"]
