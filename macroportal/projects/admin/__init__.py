from macroportal.projects.admin import changes, projects, servers, users

__all__ = ["changes", "projects", "servers", "users"]
