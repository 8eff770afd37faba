"""What tasks read besides the repository, found while they run."""
