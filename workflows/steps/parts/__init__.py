"""What several step types are made of: the things that a form lets one choose instead of SQL."""
