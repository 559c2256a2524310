"""Sweeps over settings, and reports on the runs that they leave."""
