"""Connections to outside databases, which administrators grant to projects."""
