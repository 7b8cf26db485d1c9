"""PCFGs as lists of rules: reading, writing and learning them, and surprisal."""
