"""The files of the model import one another in no circle that the documented methods do not force."""

import grimp

FORCED = {"repomine.model.blame", "repomine.model.change", "repomine.model.commit", "repomine.model.snapshot"}
"""A commit gives its changes and its snapshot, both of those blame, and blame names commits."""


def test_only_the_forced_files_are_in_a_circle():
    graph = grimp.build_graph("repomine", cache_dir=None)
    in_a_circle = {
        module
        for module in graph.find_descendants("repomine.model")
        for imported in graph.find_modules_directly_imported_by(module)
        if graph.chain_exists(importer=imported, imported=module)
    }
    assert in_a_circle == FORCED
