"""Parsers and tool runners for the built-in studies."""
