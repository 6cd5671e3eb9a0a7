"""One file for each page. What they show comes from `sidecheck.views`."""
