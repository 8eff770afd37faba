"""The simulator's speed beside Exton and Read's, its growth with size, and its agreement with closed forms.

PEER is a checkout of github.com/kcexn/simulation, which needs only NumPy. Each measurement is a process
of its own, and counts the CPU time of setting up and running, without imports.
"""

import argparse
import configparser
import json
import math
import os
import resource
import subprocess
import sys
import time
from statistics import fmean
from typing import NamedTuple

from measure import MAXRSS_BYTES, in_scratch

JOBS_PER_BATCH = 100
LOAD = 0.9
DELAY = 1e-7
PEER_POLICIES = {"round-robin": "RoundRobin", "sparrow(batch_sampling=false)": "Sparrow"}
QUEUES = {
    "M/M/1": ("mm1", {}),
    "M/M/k": ("mmk", {}),
    "M/D/1": ("mm1", {"arrivals.service.distribution": "constant"}),
    "M/G/1": ("mg1", {}),
    "gang": ("gang", {}),
}


class Measurement(NamedTuple):
    cpu: float
    jobs: int
    mean_latency: float
    peak_bytes: int

    def jobs_a_second(self):
        return self.jobs / self.cpu


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_BYTES


def ours(policy, servers, batches):
    from repomine.simulation import load, simulate

    start = time.process_time()
    service = {"distribution": "exponential", "mean": 1}
    arrivals = {"batches": batches, "jobs_per_batch": JOBS_PER_BATCH, "load": LOAD, "service": service}
    scenario = load({"arrivals": arrivals, "workers": [{"count": servers}], "network": {"delay": DELAY}})
    run = simulate(scenario, policy)
    seconds = time.process_time() - start
    latency = fmean(end - begin for begin, end in zip(run.arrived, run.completed, strict=True))
    return Measurement(cpu=seconds, jobs=run.accepted, mean_latency=latency, peak_bytes=peak_bytes())


def theirs(policy, servers, batches, peer):
    """Their Sparrow sends two probes for each job and binds late, as ours does without batch sampling."""
    settings = configparser.ConfigParser()
    settings.read_dict(
        {
            "Simulation": {"NUM_JOBS": batches, "SIMULATION_TIME": 1e9},
            "Computer.Cluster": {"NUM_SERVERS": servers},
            "Computer.Cluster.Server": {"MAX_QUEUE_LENGTH": 10**9, "BLOCK_DELAY_SCALE": 1},
            "Computer.Scheduler": {"POLICY": PEER_POLICIES[policy]},
            "Computer.Scheduler.Sparrow": {
                "NUM_SPARROW_PROBES": 2,
                "BATCH_SIZE": 1,
                "PREEMPTION": True,
                "LATE_BINDING": True,
                "SERVER_SELECTION": "RANDOM",
            },
            "Computer.Network": {"MEAN_DELAY": DELAY, "DELAY_STD": DELAY / 1000},
            "Processes.Arrival": {"INITIAL_TIME": 0, "SCALE": JOBS_PER_BATCH / (LOAD * servers)},
            "Processes.Arrival.Job": {"POLICY": "Exponential"},
            "Processes.Completion.Task": {"CORRELATED_TASKS": True, "HOMOGENEOUS_TASKS": False},
            "Work.Job": {"NUM_TASKS": JOBS_PER_BATCH},
        }
    )
    sys.path.insert(0, os.path.join(peer, "simulation"))
    with in_scratch():  # It reads its settings from the current folder as it is imported.
        with open("configuration.ini", "w") as file:
            settings.write(file)
        from simulation import Simulation
    start = time.process_time()
    simulation = Simulation()
    simulation.run()
    seconds = time.process_time() - start
    done = [work for work in simulation.work if hasattr(work, "tasks") and work.is_finished]
    return Measurement(
        cpu=seconds,
        jobs=sum(len(batch.tasks) for batch in done),
        mean_latency=fmean(batch.finish_time - batch.start_time for batch in done),
        peak_bytes=peak_bytes(),
    )


SIMULATORS = {"ours": ours, "theirs": theirs}


def in_own_process(simulator, **arguments):
    command = [sys.executable, __file__, "--measure", json.dumps([simulator, arguments])]
    return Measurement(**json.loads(subprocess.check_output(command)))


def against_peer(peer, repeats):
    print("10,000 servers, 500 batches of 100 jobs: jobs a CPU second (mean latency), best of each")
    for policy in PEER_POLICIES:
        case = {"policy": policy, "servers": 10_000, "batches": 500}
        our_runs = []
        their_runs = []
        for _ in range(repeats):
            our_runs.append(in_own_process("ours", **case))
            their_runs.append(in_own_process("theirs", **case, peer=os.path.abspath(peer)))
        our_best = min(our_runs, key=lambda run: run.cpu)
        their_best = min(their_runs, key=lambda run: run.cpu)
        if our_best.jobs != their_best.jobs:
            sys.exit(f"{policy}: we finished {our_best.jobs} jobs and they {their_best.jobs}")
        print(
            f"  {policy:12} ours {our_best.jobs_a_second():,.0f} ({our_best.mean_latency:.2f} s)",
            f"theirs {their_best.jobs_a_second():,.0f} ({their_best.mean_latency:.2f} s)",
            f"  ratio {their_best.cpu / our_best.cpu:.1f}",
            flush=True,
        )


def growth(jobs):
    print(f"{jobs // 10:,} and {jobs:,} jobs, 20 for each server: CPU a job, and peak memory")
    for policy in ("round-robin", "sparrow", "pull"):
        small, large = (
            in_own_process("ours", policy=policy, servers=size // 20, batches=size // JOBS_PER_BATCH)
            for size in (jobs // 10, jobs)
        )
        small_microseconds = 1e6 / small.jobs_a_second()
        large_microseconds = 1e6 / large.jobs_a_second()
        print(
            f"  {policy:12} {small_microseconds:.1f} us, {large_microseconds:.1f} us,",
            f"ratio {large_microseconds / small_microseconds:.2f}, {large.peak_bytes / 1e6:.0f} MB",
            flush=True,
        )


def closed_forms(seeds):
    from repomine.simulation import compare, load

    print(f"Mean latency over {seeds} seeds, against the closed form")
    for name, (shipped, settings) in QUEUES.items():
        scenario = load(shipped, settings)
        policy = "gang" if scenario.arrivals.same_within_batch else "pull"
        [row] = compare(scenario, policy, seeds).rows
        exact = closed_form(scenario)
        print(
            f"  {name:12} {policy:5}",
            f"{row.latency_mean:.3f} ± {row.errors['latency_mean']:.3f},",
            f"exact {exact:.3f}, off by {row.latency_mean / exact - 1:+.1%}",
            flush=True,
        )


def closed_form(scenario):
    """Processor sharing, Pollaczek-Khinchine or Erlang C, whichever the scenario is a case of."""
    load = scenario.arrivals.load
    service = scenario.arrivals.service
    servers = scenario.worker_count()
    if scenario.arrivals.same_within_batch:
        return service.mean / (1 - load)
    if servers == 1:
        cv = {"constant": 0, "exponential": 1, "lognormal": service.cv}[service.distribution]
        return service.mean * (1 + load * (1 + cv * cv) / (2 * (1 - load)))
    terms = [(load * servers) ** busy / math.factorial(busy) for busy in range(servers + 1)]
    chance_of_waiting = terms[-1] / (terms[-1] + (1 - load) * sum(terms[:-1]))
    return service.mean * (1 + chance_of_waiting / (servers * (1 - load)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", metavar="PEER", help="compare with the paper's simulator")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=200_000, help="for the growth with size; 0 skips it")
    parser.add_argument("--seeds", type=int, default=10, help="for the closed forms; 0 skips them")
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        simulator, arguments = options.measure
        print(json.dumps(SIMULATORS[simulator](**arguments)._asdict()))
        return
    if options.peer:
        against_peer(options.peer, options.repeats)
    if options.jobs:
        growth(options.jobs)
    if options.seeds:
        closed_forms(options.seeds)


if __name__ == "__main__":
    main()
