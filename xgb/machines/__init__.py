"""One party or the dealer of a job file, with the others on their own machines."""
