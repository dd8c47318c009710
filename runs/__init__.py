"""What happened: runs, their steps and calls, and the engine that makes them."""
