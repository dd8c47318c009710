"""The projects' databases, through psycopg alone: names, templates, sessions and publishing."""
