"""What a workflow's code is and does, found without running it."""
