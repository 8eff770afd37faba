"""The only code that runs git.

Fetching (`remote`) keeps the user's configuration: proxies, certificates, credentials.
Reading (`store` and what builds on it) gets none of it, and none of the repository's own either.
"""
