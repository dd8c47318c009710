"""Starting, stopping, retrying and tidying runs, for pages, API, admin and commands."""
