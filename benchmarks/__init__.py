"""The runs and figures behind the docs. Not part of the package, and not run in CI."""
