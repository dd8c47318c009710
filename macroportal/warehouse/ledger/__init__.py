"""What runs have finished and written, recorded in the commit that does the work."""
