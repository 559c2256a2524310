"""What a run keeps on disk: its folder, record, checkpoints and logs."""
