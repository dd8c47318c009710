"""Fan-outs under fire. `python -m tests.faults` is the long form."""
