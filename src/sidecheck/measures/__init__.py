"""What can be computed about a batch. Checks ask for measures, and engines answer them."""

from sidecheck.measures.measure import Measure
from sidecheck.measures.profile import Column, Kind, Profile, Role, Summary

__all__ = ["Column", "Kind", "Measure", "Profile", "Role", "Summary"]
