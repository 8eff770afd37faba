"""What each table shows: its figures, its findings in words, its leading rows and its charts."""
