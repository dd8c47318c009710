def test_application_role_is_no_superuser(connection, db):
    rights = "SELECT rolsuper, rolcreatedb, rolcreaterole FROM pg_roles WHERE rolname = user"
    assert connection.execute(rights).fetchone() == (False, True, True)
