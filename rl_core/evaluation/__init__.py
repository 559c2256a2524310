"""What is done with a trained policy: evaluation, video and export."""
