"""From a user's file or data frame to columns, labels and ids."""
