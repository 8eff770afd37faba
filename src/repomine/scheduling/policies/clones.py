"""`+clones`: redundancy from the start, after Dolly (Ananthanarayanan et al., NSDI 2013)."""

from repomine.scheduling.commands import Assign
from repomine.scheduling.policies.combined import AddOn


class Clones(AddOn):
    """Send copies of each job to random workers at once; the first to finish cancels the rest."""

    def __init__(self, copies: int = 2) -> None:
        if not isinstance(copies, int) or copies < 2:
            raise ValueError("copies counts the original too, so it must be a whole number from 2 up")
        self._copies = copies

    def decide(self) -> None:
        controller = self.controller
        just_placed = [command.job for command in controller.commands if type(command) is Assign]
        for job in just_placed:
            members = controller.eligible(job)
            for member in controller.random.sample(members, min(self._copies, len(members))):
                copies = len(controller.copies.get(job.id, ()))
                if 0 < copies < self._copies and job.id not in member.jobs:
                    controller.assign(member, job)
