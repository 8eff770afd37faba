"""Where repositories come from: what users type, their lists, and searches on GitHub and GitLab."""
