"""What is authored: workflows, their steps, ports, bindings and revisions."""
