"""The scripts that compute the package's theory tables. See docs/theory.md."""
