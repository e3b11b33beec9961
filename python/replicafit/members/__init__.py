"""Sets of functions, and what they predict."""
