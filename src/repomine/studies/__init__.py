"""The built-in studies. Each is a workflow on the public API, and can be copied as the start of your own."""
