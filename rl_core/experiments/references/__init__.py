"""What a run can be compared with: our own runs of the packaged flagfiles, and published scores."""
