"""One file a check. Each defines `CHECK`, and is found without being listed anywhere."""
