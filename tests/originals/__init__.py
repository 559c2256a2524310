"""Runs our learners on what the original implementations were given, for `tests/test_originals.py`.

A recording is a JSON file whose `source` says where it came from and whose `layout` explains its arrays.
Each algorithm's module has `KEYS`, which mark its recordings, and `run(recording, last_rows)`, which makes
the recorded updates and yields the quantities of each under the names that `expected` gives them.
"""
