"""Opens the desk of a run that has slow steps, and ties it to the run's folder."""

from msgspec.structs import replace

from repomine.execution.output import Quota
from repomine.reuse.slow.deposit import RunCopy, kept_folder
from repomine.reuse.slow.desk import Desk
from repomine.runtime.protocol import RunConfig
from repomine.runtime.run.provenance import Provenance
from repomine.runtime.run.run_folder import Folder
from repomine.runtime.run.settings import Settings


def open_desk(
    config: RunConfig,
    settings: Settings,
    provenance: Provenance,
    folder: Folder,
    has_folder: bool,
    quota: Quota | None,
) -> tuple[RunConfig, Desk]:
    """The desk, and the configuration as the workers need it then."""
    keeps = any(shelf.keeping for shelf in config.shelves.values())
    copy = RunCopy(folder.path, provenance.name) if has_folder and keeps else None
    bases_so_far = copy.bases() if copy and settings.keep_rows else set()
    shelves = provenance.with_waivers(config.shelves, bases_so_far)

    # Answers that no task claims may be those of one that was renamed.
    orphans = sorted(copy.shelves() - {shelf.key for shelf in shelves.values()}) if copy else []
    for node, shelf in shelves.items():
        if shelf.keeping:
            shelves[node] = replace(shelf, inherited=(*shelf.inherited, *orphans))

    def stopping() -> None:
        # Calls that were not made are failures of their jobs, which only a new round tries again.
        folder.ledger.set("finished", True)
        if quota:  # A look at the first rows counts in no further repository.
            quota.rows = 0

    cache = settings.cache_folder
    desk = Desk(cache, kept_folder(folder.path, cache), shelves, copy, provenance.waive_answers, stopping)
    return replace(config, shelves=shelves), desk
