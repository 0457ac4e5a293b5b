"""Additive secret sharing: rings, shares, links, the dealer, and starting parties."""
