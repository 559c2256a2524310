"""Sample Factory and PFRL, side by side with this project."""
