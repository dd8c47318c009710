"""Where a file's table lies, between its titles and its footer."""
