"""What work has read and written, and so whether it is up to date."""
