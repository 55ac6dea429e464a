"""What several test files share. A helper imports no test file."""
