"""Reading measurements from files and tables."""
