"""The policies, a file or a folder each. `repomine.scheduling.catalog` names them."""
