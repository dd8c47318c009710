"""Random workflows, failures and changes: every retry that succeeds must equal a clean run."""
