"""Starting and watching PostgreSQL, the web server and the workers."""
