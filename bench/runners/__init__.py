"""One program for each thing that is measured, so that every measurement has fresh processes.

A runner starts in an empty folder with `task.json`: the fields of a `Job`, and `data`, the folder of its tables.
It leaves `steps.json`, with each step's seconds, bytes and rounds, and any predictions in `scores.npy`.
"""
