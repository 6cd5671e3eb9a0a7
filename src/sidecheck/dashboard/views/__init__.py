"""One module for each view, with a `draw(project, store)`."""
