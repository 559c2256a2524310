"""One module for each command: `python -m launchers.NAME --help`."""
