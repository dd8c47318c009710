"""Running a graph, one call and a fan-out; stopping them, and recovering after a crash."""
