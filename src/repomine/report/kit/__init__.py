"""What a study draws its page with: `Page`, and the sentences and tables that several studies share."""
