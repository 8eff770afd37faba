"""Seeded scenarios in which all that can go wrong does."""

from random import Random

from repomine.simulation import load

TOOLS = ["gpu", "checkstyle"]


def hostile(seed):
    """The worker `anchor` lives to the end, though it may join late; any other may die, for good or not."""
    random = Random(seed)
    workers = [random_worker(random, number) for number in range(random.randint(1, 5))]
    sizes = [random.choice([0, 5, 20, random.uniform(1, 100)]) for _ in range(random.randint(1, 8))]
    jobs = []
    for _ in range(random.randint(1, 30)):
        jobs.append(random_job(random, jobs, sizes, workers))
    resources = [job["resource"] for job in jobs if "resource" in job]
    for worker in workers:
        worker["cached"] = sorted({resource for resource in resources if random.random() < 0.1})
        worker["refresh"] = random.choice([0, 0, 0.5])
    return load(
        {
            "workers": workers,
            "jobs": jobs,
            "noise": random.choice([None, {"sd": 0.3}]),
            "stragglers": random.choice([None, {"share": 0.1}]),
            "failures": random.choice([None, None, {"jobs": 0.3, "fetches": 0.2}]),
            "network": random.choice([None, {"delay": 0.01}, {"delay": 1.5, "bandwidth": 5000}]),
            "sizes_known": random.random() < 0.5,
            "speeds_known": random.random() < 0.5,
        }
    )


def random_worker(random, number):
    is_anchor = number == 0
    worker = {
        "name": "anchor" if is_anchor else f"w{number}",
        "slots": random.choice([1, 1, 2, 4]),
        "lanes": random.choice([0, 0, 1, 3]),
        "fetch_rate": random.choice([1, 10, 100]),
        "work_rate": random.choice([2, 20, 200]),
        "disk": random.choice([None, None, 10, 80]),
        "shared_link": random.random() < 0.5,
        "price": random.choice([0, 1]),
        "joins": random.choice([0, 0, 0, random.uniform(0, 20)]),
    }
    if not is_anchor and random.random() < 0.6:
        worker["dies"] = worker["joins"] + random.choice([1, random.uniform(0.01, 30)])
        worker["rejoins"] = random.choice([None, worker["dies"], worker["dies"] + random.uniform(0, 9)])
    if random.random() < 0.3:
        worker["drift"] = [{"at": random.uniform(0, 20), "fetch": 0.2, "work": random.choice([0.2, 3])}]
    worker["has"] = [tool for tool in TOOLS if is_anchor or random.random() < 0.4]
    return worker


def random_job(random, earlier_jobs, sizes, workers):
    """One that the anchor can run, so that every run can end."""
    job = {
        "name": f"j{len(earlier_jobs)}",
        "batch": random.randrange(4),
        "seconds": random.choice([0, 1, random.random()]),
    }
    if random.random() < 0.8:
        repository = random.randrange(len(sizes))
        job["resource"] = f"r{repository}"
        job["bytes"] = sizes[repository]
    same_batch = [other for other in earlier_jobs if other["batch"] == job["batch"]]
    if same_batch and random.random() < 0.4:
        other = random.choice(same_batch)
        as_child = {"parent": other["name"]}
        as_later_sibling = {"after": [other["name"]], "parent": other.get("parent")}
        job |= random.choice([as_child, as_later_sibling])
    if random.random() < 0.15:
        job["only_on"] = sorted({"anchor", random.choice(workers)["name"]})
    if random.random() < 0.2:
        job["needs"] = random.sample(TOOLS, random.randint(1, 2))
    job["at"] = random.choice([0, 0, random.uniform(0, 40)])
    return job
