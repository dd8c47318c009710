"""The workflow document, its graph and its checks, with no Django."""
