"""From measurements with correlated errors to a function with a faithful uncertainty."""
