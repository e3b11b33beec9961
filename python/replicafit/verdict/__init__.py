"""What is wrong with a fit's data, and the tools to look: pulls, residuals and error budgets."""
