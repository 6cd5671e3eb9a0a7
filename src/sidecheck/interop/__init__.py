"""Great Expectations, pandera and ODCS: run their rules, import them, and export ours."""
