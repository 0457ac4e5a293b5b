"""Spreading a party's work, or the dealer's, over processes or Ray actors."""
