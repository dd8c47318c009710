"""How much disk projects' databases take."""

import logging
from collections import defaultdict
from collections.abc import Iterable

import psycopg

from macroportal.projects.models import Project

logger = logging.getLogger(__name__)

SIZES = """
    select datname, pg_database_size(oid) from pg_database
    where datname = any(%s) and has_database_privilege(oid, 'connect')
"""


def database_sizes(projects: Iterable[Project]) -> dict[Project, int]:
    """Each project's size in bytes. Projects on an unreachable server are left out."""
    by_server: dict[str, dict[str, Project]] = defaultdict(dict)
    for project in projects:
        by_server[project.database.server_url][project.database.name] = project
    sizes: dict[Project, int] = {}
    for url, named in by_server.items():
        try:
            with psycopg.connect(url, autocommit=True, connect_timeout=3) as server:
                sizes |= {named[name]: size for name, size in server.execute(SIZES, [list(named)])}
        except psycopg.Error as error:
            logger.warning("Cannot read the size of projects: %s", error)
    return sizes
