"""The built-in policies and add-ons, a file or a folder each, and `combined`, which joins the two.

To add one, put a file here that defines one subclass of `Policy`. The file's name, with `-` for `_`, is the
policy's name. The class's docstring is what `repomine policies` shows, and its constructor's keywords are
its options. `round_robin.py` is a short example.
"""
