"""What the algorithms share. Nothing here asks which algorithm is calling."""
