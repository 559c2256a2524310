"""Measures training speed against what the machine allows."""
