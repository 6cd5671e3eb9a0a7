"""Set a candidate, such as a pull request's build of a model, beside the table that it would replace."""
