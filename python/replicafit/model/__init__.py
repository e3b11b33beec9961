"""What is fitted: the forms of functions, their priors, parameters and constraints."""
