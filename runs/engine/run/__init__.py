"""What belongs to a run as a whole: its state, its records and its heartbeat."""
