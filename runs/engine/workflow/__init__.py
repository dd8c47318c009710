"""The steps of an ordinary workflow, and the workflows that they run."""
