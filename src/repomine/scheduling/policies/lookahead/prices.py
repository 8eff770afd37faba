"""Trading time for money: which workers are worth their price."""

from repomine.scheduling.policies.lookahead.agenda import Agenda
from repomine.scheduling.policies.lookahead.placement import Placement


def too_dear(plan: Placement, hour_value: float) -> list[Agenda]:
    """The workers to do without, so that the bill plus the value of the waiting is least.

    Workers with a joint speed S and price P spend (hour_value + P) / S on a unit of work. One more
    lowers that exactly if its own price over its speed is less, so the best set is the cheapest few.
    """
    fetch = sum(agenda.fetch for agenda in plan.workers)
    work = sum(agenda.work for agenda in plan.workers)

    def speed(agenda: Agenda) -> float:
        fetching = fetch * agenda.link
        working = work * agenda.pace
        if agenda.lanes:
            return 1 / max(fetching / agenda.lanes, working / agenda.slots)
        return agenda.slots / (fetching + working)

    ranked = sorted(plan.workers, key=lambda agenda: agenda.member.info.price / speed(agenda))
    joint_price = hour_value
    joint_speed = 0.0
    for rank, agenda in enumerate(ranked):
        price = agenda.member.info.price
        if price * joint_speed > joint_price * speed(agenda):
            return ranked[rank:]
        joint_price += price
        joint_speed += speed(agenda)
    return []
