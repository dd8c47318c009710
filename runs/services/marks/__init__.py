"""What has changed since a result was written, for the marks on pages and in the API."""
