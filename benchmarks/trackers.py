"""What reading a tracker costs, and whether it agrees with the schemas and with Perceval.

Every request goes to the server of the tests, on loopback.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from pathlib import Path

import psutil
from measure import REPOMINE, SEALED, measure

import repomine as rm

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.repos import Repository
from tests.sources.trackers import github_server, gitlab_server
from tests.sources.trackers.host import Note, Ticket, Tracker, TrackerHost, Verdict

PROJECT = "team/app"


def tickets(issues, pulls=0):
    """Texts of 1.3 kB and 3 comments of 0.4 kB on average. One in 200 has 150 comments."""
    luck = random.Random(1)
    words = ["".join(luck.choices("etaoinshrdlucmfwé", k=luck.randint(2, 9))) for _ in range(5000)]
    prose = " ".join(luck.choices(words, k=1_000_000))
    people = [None, "ci[bot]", *words[:50]]

    def text(mean):
        return prose[(at := luck.randrange(len(prose) - 65536)) : at + int(luck.expovariate(1 / mean))]

    def commit():
        return f"{luck.getrandbits(160):040x}"

    for number in range(1, issues + pulls + 1):
        it = Ticket(number, text(50), text(1300), luck.choice(people), is_pull=number > issues)
        count = 150 if number % 200 == 0 else luck.randint(0, 5)
        it.notes = [Note(text(400), luck.choice(people), it.created + at) for at in range(1, count + 1)]
        it.labels = luck.sample(["bug", "docs", "ui"], luck.randint(0, 2))
        if luck.random() < 0.8:
            it.updated = it.closed = it.created + 200 + int(luck.expovariate(1e-6))
            it.closers = [
                luck.choice([None, commit(), *[issues + luck.randint(1, pulls or 1)] * bool(pulls)])
            ]
        if it.is_pull:
            it.commits, it.closers = [commit() for _ in range(luck.randint(1, 4))], []
            it.merge, it.closes = it.closed and commit(), [luck.randint(1, issues)]
            for at in range(160, 160 + luck.randint(0, 3)):
                who, state = luck.choice(people), luck.choice(["approved", "changes_requested", "commented"])
                on_code = [Note(text(200), who, it.created + at, "a.py", at)] * (state == "commented")
                it.verdicts.append(Verdict(state, who, it.created + at, text(50), on_code))
        yield it


@contextmanager
def hosted(tracker, kind=TrackerHost, **options):
    """The host, and a function that runs the study on a service and gives its cost and its results."""
    with tempfile.TemporaryDirectory() as name, kind({PROJECT: tracker}, **options) as host:
        folder = Path(name)
        host.github.quota, tracker.order = 10**9, cache(tracker.order)
        (repo := Repository(folder / "app")).commit({"a": "1"}, "Fixes #1")
        own = "".join(f"insteadOf = https://{it}.com/{PROJECT}.git\n" for it in ("github", "gitlab"))
        (folder / "config").write_text(f'[url "{repo.url}"]\n{own}')
        environ = SEALED | host.environ | {"GIT_CONFIG_GLOBAL": str(folder / "config")}

        def run(service):
            host.requests.clear()
            host.github.points = 0
            options = ["--out", folder / service, "--cache", folder / "cache", "--slots", 2, "--quiet"]
            cost = measure([*REPOMINE, "run", "issues", f"{service}.com/{PROJECT}", *options], env=environ)
            return cost, rm.load(folder / service)

        yield host, run


@contextmanager
def peak_of_children():
    """The resident memory of all processes together, in megabytes, sampled ten times a second."""
    peak, done = [0], threading.Event()

    def sample():
        while not done.wait(0.1):
            with suppress(psutil.Error):
                sizes = (child.memory_info().rss for child in psutil.Process().children(recursive=True))
                peak[0] = max(peak[0], sum(sizes) / 1e6)

    threading.Thread(target=sample, daemon=True).start()
    yield peak
    done.set()


def requests(issues, pulls, services):
    with hosted(Tracker(tickets(issues, pulls))) as (host, run):
        for service in services:
            for name in ("first run", "rerun"):
                with peak_of_children() as peak:
                    cost, results = run(service)
                assert (len(results["issues"]), len(results["pulls"])) == (issues, pulls)
                print(
                    f"{service}, {issues:,} issues, {pulls:,} pulls, {len(results['comments']):,} comments,",
                    f"{name}: {len(host.requests):,} requests, {host.github.points:,} points,",
                    f"{cost.cpu:.1f} s of CPU,",
                    f"{cost.megabytes:.0f} MB in the largest process, {peak[0]:.0f} MB in all",
                    flush=True,
                )


def against_schema(path):
    """The executor refuses a query that the schema does not allow, and a reply of the wrong type."""
    tables = []
    for schema in (github_server.SCHEMA, path.read_text()):
        with hosted(Tracker(tickets(200, 200)), schema=schema) as (host, run):
            tables.append({name: list(rows) for name, rows in run("github")[1].items()})
    assert tables[0] == tables[1]
    print(
        f"GitHub's schema allows all {len(host.requests)} queries and their replies; the tables are the same"
    )


def against_openapi(path):
    """Parameters, fields and types. The description does not say which fields may be null."""
    described, seen = json.loads(path.read_text()), Counter()
    definitions = described["definitions"]
    routes = {re.sub(r"\{\w+\}", "N", route): it.get("get") for route, it in described["paths"].items()}
    entities = {
        **dict.fromkeys(("issues", "closes_issues"), ("Issue", "IssueBasic")),
        **dict.fromkeys(("merge_requests", "closed_by"), ("MergeRequestBasic",)),
        "notes": ("Note",),
        "commits": ("Commit",),
        "resource_state_events": ("ResourceStateEvent",),
    }
    types = {"integer": int, "boolean": bool, "string": str, "array": list, "object": dict}

    def compare(value, name):
        for key, field in value.items():
            if not (rule := definitions[name]["properties"].get(key)):
                seen[f"no field {name}.{key}"] += 1
            elif field is not None and "$ref" in rule:
                compare(field, rule["$ref"].rpartition("/")[2])
            elif field is None or type(field) is types[rule["type"]]:
                seen["fields that agree"] += 1
            else:
                seen[f"{name}.{key} is described as {rule['type']}, not {type(field).__name__}"] += 1

    def check(request, reply):
        route = re.sub(r"/(\d+|team%2Fapp)(?=/)", "/N", request.path)
        if operation := routes.get(route):
            declared = {it["name"]: it for it in operation["parameters"]}
            for name, value in request.parameters.items():
                fits = name in declared and value in declared[name].get("enum", [value])
                seen["parameters that agree" if fits else f"no {name}={value} in {route}"] += 1
        else:
            seen[f"no operation {route}"] += 1
        names = [f"API_Entities_{name}" for name in entities[route.rpartition("/")[2]]]
        for entity in reply[2]:
            name = next((name for name in names if name in definitions), None)
            compare(entity, name) if name else seen.update([f"no definition {names[0]}"])
        return reply

    with hosted(Tracker(tickets(120, 120))) as (host, run):
        host.edit = check
        run("gitlab")
    print(
        "Against GitLab's description:", *(f"  {n:6,}  {what}" for what, n in sorted(seen.items())), sep="\n"
    )


class RestHost(TrackerHost):
    """Also serves what only Perceval asks for: GitHub's REST API, and more of GitLab's."""

    def route(self, request):
        tracker, path = self.trackers[PROJECT], request.path
        request.headers["authorization"] = f"Bearer {self.token}"
        if found := re.fullmatch(rf"/api/v3/repos/{PROJECT}/(issues|pulls)(?:/(\d+))?(?:/(\w+))?", path):
            section, it, part = found[1], tracker.tickets.get(int(found[2] or 0)), found[3]
            if it and not part:
                return 200, {}, _rest(it)
            listed = _rest_parts(it)[section, part] if it else list(map(_rest, tracker.tickets.values()))
            return gitlab_server.paged(self, request, listed)
        if found := re.search(r"/merge_requests/(\d+)$", path):
            pull = gitlab_server.entity_of(PROJECT, tracker.tickets[int(found[1])])
            return 200, {}, pull | {"merged_by": pull["merge_user"]}
        if path.endswith(("/award_emoji", "/versions", "/orgs")):
            return 200, {}, []
        if re.fullmatch(r"/api/v3/(rate_limit|users/[^/]+)|/api/v4/projects/[^/]+", path):
            return 200, {}, {}
        return super().route(request)


def _rest_text(author, text, time):
    times = dict.fromkeys(("created_at", "updated_at", "submitted_at"), github_server.stamp(time))
    return {"user": {"login": author or "ghost"}, "body": text, "reactions": {"total_count": 0}, **times}


def _rest(it):
    return {
        **_rest_text(it.author, it.text, it.created),
        **dict.fromkeys(("assignee", "assignees", "merged_by", "requested_reviewers")),
        **({"pull_request": {}, "base": {}} if it.is_pull else {}),
        "id": it.number,
        "number": it.number,
        "title": it.title,
        "closed_at": github_server.stamp(it.closed),
        "labels": [{"name": name} for name in it.labels],
        "comments": len(it.notes),
        "review_comments": sum(len(verdict.notes) for verdict in it.verdicts),
        "commits": len(it.commits),
        "merge_commit_sha": it.merge,
    }


def _rest_parts(it):
    def notes(some):
        return [_rest_text(note.author, note.text, note.time) for note in some]

    return {
        ("issues", "comments"): notes(it.notes),
        ("pulls", "comments"): notes(note for verdict in it.verdicts for note in verdict.notes),
        ("pulls", "commits"): [{"sha": id} for id in it.commits],
        ("pulls", "reviews"): [
            _rest_text(v.author, v.text, v.time) | {"state": v.state.upper()} for v in it.verdicts
        ],
    }


def _their_facts(service, category, it):
    def written(entity, text):
        user = entity.get("user") or entity["author"]
        name = user.get("login") or user["username"]
        return None if name == "ghost" else name, datetime.fromisoformat(entity["created_at"]), text or ""

    number = it.get("number") or it["iid"]
    comments = [*it.get("comments_data", ()), *it.get("review_comments_data", ()), *it.get("notes_data", ())]
    yield from (("comment", number, *written(c, c["body"])) for c in comments if not c.get("system"))
    yield from (
        ("review", number, *written(r, r["body"]), r["state"].lower()) for r in it.get("reviews_data", ())
    )
    yield from (("commit", number, id) for id in it.get("commits_data", ()))
    if not (service == "github" and category == "issue" and "pull_request" in it):
        closed = it.get("merged_at") or it["closed_at"]
        labels = tuple(sorted(label["name"] if service == "github" else label for label in it["labels"]))
        own = written(it, it.get("body") or it.get("description"))
        yield (
            "item",
            number,
            *own,
            it["title"],
            labels,
            closed and datetime.fromisoformat(closed),
            it.get("merge_commit_sha"),
        )


def _our_facts(service, results):
    for it in (*results["issues"], *results["pulls"]):
        own = it["author"], it["created_time"], it["text"], it["title"], tuple(it["labels"])
        yield "item", it["number"], *own, it["closed_time"], it.get("merge_commit")
    yield from (
        ("comment", it["number"], it["author"], it["created_time"], it["text"]) for it in results["comments"]
    )
    if service == "github":  # Perceval has neither of these for GitLab.
        yield from (
            ("review", it["number"], it["author"], it["time"], it["text"], it["state"])
            for it in results["reviews"]
        )
        yield from (
            ("commit", it["number"], it["commit"]) for it in results["links"] if it["evidence"] == "contains"
        )


def against_perceval(program):
    with hosted(Tracker(tickets(200, 200)), RestHost) as (host, run):
        for service, pulls in (("github", "pull_request"), ("gitlab", "merge_request")):
            ours, theirs = Counter(_our_facts(service, run(service)[1])), Counter()
            asked = len(host.requests)
            for category in ("issue", pulls):
                command = [
                    program,
                    service,
                    *PROJECT.split("/"),
                    "--enterprise-url",
                    host.url,
                    "--no-archive",
                ]
                command += ["--category", category, "--json-line", "--api-token", host.token]
                done = subprocess.run(command, capture_output=True, check=True, env=SEALED | host.environ)
                for line in done.stdout.splitlines():
                    theirs.update(_their_facts(service, category, json.loads(line)["data"]))
            agreed = dict(Counter(fact[0] for fact in (ours & theirs).elements()))
            print(
                f"{service}: {agreed} agree with Perceval,",
                f"{(ours - theirs).total()} are only ours and {(theirs - ours).total()} only its;",
                f"{asked:,} requests against {len(host.requests) - asked:,}",
            )
            assert ours == theirs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schema", type=Path, help="schema.graphql of octokit/graphql-schema")
    parser.add_argument("--openapi", type=Path, help="GitLab's openapi_v2.yaml, converted to JSON")
    parser.add_argument("--perceval", metavar="PROGRAM")
    parser.add_argument("--issues", type=int, help="only measure a GitHub tracker of this size")
    arguments = parser.parse_args()
    if arguments.schema:
        against_schema(arguments.schema)
    if arguments.openapi:
        against_openapi(arguments.openapi)
    if arguments.perceval:
        against_perceval(arguments.perceval)
    if arguments.issues:
        requests(arguments.issues, 0, ["github"])
    else:
        requests(1000, 0, ["github", "gitlab"])
        requests(1, 1000, ["github", "gitlab"])
