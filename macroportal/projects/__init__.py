"""Projects and what they hold besides workflows: members, variables, tables and documents."""
