"""Macros that other projects call.

Each revision of a shared macro is kept as a `Bundle`, with the macros that it calls. A project
that pins it takes a copy, so that nothing which happens to the original reaches its callers.
"""
