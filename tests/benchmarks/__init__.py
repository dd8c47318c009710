"""`python -m tests.benchmarks` measures the product beside a plain script, on one server."""
