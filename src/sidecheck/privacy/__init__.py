"""The one door through which a value leaves a batch."""

from sidecheck.privacy.door import Door, known_labels

__all__ = ["Door", "known_labels"]
