"""Decide which values may leave a batch, and remove those that were stored before."""
