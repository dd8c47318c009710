"""What a retry, or a run of what changed, will keep and do, worked out before it starts."""
