"""One HTML page on any set of runs, with its figures and tables beside it. Nothing here loads TensorFlow."""
