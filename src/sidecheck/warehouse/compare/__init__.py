"""Compare a candidate, such as a pull request's build of a model, with the table it would replace."""
