"""Every change to a workflow goes through these functions, which take the acting user."""
