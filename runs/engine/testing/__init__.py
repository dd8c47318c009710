"""Running a macro's tests."""
