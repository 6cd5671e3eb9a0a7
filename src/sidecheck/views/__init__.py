"""What each page and report shows, as plain records."""
