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
from types import SimpleNamespace

import psutil
from measure import REPOMINE, SEALED, measure

import repomine as rm

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.repos import Repository
from tests.sources.trackers import github_server, gitlab_server
from tests.sources.trackers.host import Note, Ticket, Tracker, TrackerHost, Verdict

PROJECT = "team/app"
SERVICES = ("github", "gitlab")


class RandomTickets:
    """Texts of 1.3 kB and 3 comments of 0.4 kB on average. One in 200 has 150 comments."""

    def __init__(self, issues, pulls=0):
        self._issues = issues
        self._pulls = pulls
        self._luck = random.Random(1)
        words = [self._word() for _ in range(5000)]
        self._prose = " ".join(self._luck.choices(words, k=1_000_000))
        self._people = [None, "ci[bot]", *words[:50]]

    def __iter__(self):
        return map(self._ticket, range(1, self._issues + self._pulls + 1))

    def _word(self):
        return "".join(self._luck.choices("etaoinshrdlucmfwé", k=self._luck.randint(2, 9)))

    def _text(self, mean):
        start = self._luck.randrange(len(self._prose) - 65536)
        return self._prose[start : start + int(self._luck.expovariate(1 / mean))]

    def _person(self):
        return self._luck.choice(self._people)

    def _commit(self):
        return f"{self._luck.getrandbits(160):040x}"

    def _ticket(self, number):
        luck = self._luck
        ticket = Ticket(
            number, self._text(50), self._text(1300), self._person(), is_pull=number > self._issues
        )
        comments = 150 if number % 200 == 0 else luck.randint(0, 5)
        for delay in range(1, comments + 1):
            ticket.notes.append(Note(self._text(400), self._person(), ticket.created + delay))
        ticket.labels = luck.sample(["bug", "docs", "ui"], luck.randint(0, 2))
        if luck.random() < 0.8:
            ticket.updated = ticket.closed = ticket.created + 200 + int(luck.expovariate(1e-6))
            ticket.closers = [self._closer()]
        if ticket.is_pull:
            self._fill_pull(ticket)
        return ticket

    def _closer(self):
        commit = self._commit()
        pull = self._issues + self._luck.randint(1, self._pulls or 1)
        return self._luck.choice([None, commit, pull] if self._pulls else [None, commit])

    def _fill_pull(self, pull):
        luck = self._luck
        pull.commits = [self._commit() for _ in range(luck.randint(1, 4))]
        pull.closers = []
        pull.merge = self._commit() if pull.closed else None
        pull.closes = [luck.randint(1, self._issues)]
        for delay in range(160, 160 + luck.randint(0, 3)):
            reviewer = self._person()
            state = luck.choice(["approved", "changes_requested", "commented"])
            time = pull.created + delay
            on_code = Note(self._text(200), reviewer, time, path="a.py", line=delay)
            verdict = Verdict(state, reviewer, time, self._text(50))
            if state == "commented":
                verdict.notes.append(on_code)
            pull.verdicts.append(verdict)


@contextmanager
def hosted(tracker, kind=TrackerHost, **options):
    """The host, and a function that runs the study on a service and gives its cost and its results."""
    with tempfile.TemporaryDirectory() as name, kind({PROJECT: tracker}, **options) as host:
        folder = Path(name)
        host.github.quota = 10**9
        tracker.order = cache(tracker.order)
        repo = Repository(folder / "app")
        repo.commit({"a": "1"}, "Fixes #1")
        own = "".join(f"insteadOf = https://{service}.com/{PROJECT}.git\n" for service in SERVICES)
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
    """The resident memory of all processes together, sampled ten times a second."""
    peak = SimpleNamespace(megabytes=0)
    done = threading.Event()

    def sample():
        while not done.wait(0.1):
            with suppress(psutil.Error):
                sizes = (child.memory_info().rss for child in psutil.Process().children(recursive=True))
                peak.megabytes = max(peak.megabytes, sum(sizes) / 1e6)

    threading.Thread(target=sample, daemon=True).start()
    yield peak
    done.set()


def requests(issues, pulls, services):
    with hosted(Tracker(RandomTickets(issues, pulls))) as (host, run):
        for service in services:
            for name in ("first run", "rerun"):
                with peak_of_children() as peak:
                    cost, results = run(service)
                assert (len(results["issues"]), len(results["pulls"])) == (issues, pulls)
                print(
                    f"{service}, {issues:,} issues, {pulls:,} pulls, {len(results['comments']):,} comments,",
                    f"{name}: {len(host.requests):,} requests, {host.github.points:,} points,",
                    f"{cost.cpu:.1f} s of CPU,",
                    f"{cost.megabytes:.0f} MB in the largest process, {peak.megabytes:.0f} MB in all",
                    flush=True,
                )


def against_schema(path):
    """The executor refuses a query that the schema does not allow, and a reply of the wrong type."""
    tables = []
    for schema in (github_server.SCHEMA, path.read_text()):
        with hosted(Tracker(RandomTickets(200, 200)), schema=schema) as (host, run):
            _, results = run("github")
            tables.append({name: list(rows) for name, rows in results.items()})
    on_ours, on_theirs = tables
    assert on_ours == on_theirs
    print(
        f"GitHub's schema allows all {len(host.requests)} queries and their replies; the tables are the same"
    )


def against_openapi(path):
    """Parameters, fields and types. The description does not say which fields may be null."""
    described = json.loads(path.read_text())
    seen = Counter()
    definitions = described["definitions"]
    operations = {
        re.sub(r"\{\w+\}", "N", route): verbs.get("get") for route, verbs in described["paths"].items()
    }
    entities = {
        "issues": ("Issue", "IssueBasic"),
        "closes_issues": ("Issue", "IssueBasic"),
        "merge_requests": ("MergeRequestBasic",),
        "closed_by": ("MergeRequestBasic",),
        "notes": ("Note",),
        "commits": ("Commit",),
        "resource_state_events": ("ResourceStateEvent",),
    }
    types = {"integer": int, "boolean": bool, "string": str, "array": list, "object": dict}

    def compare(value, name):
        for key, field in value.items():
            rule = definitions[name]["properties"].get(key)
            if not rule:
                seen[f"no field {name}.{key}"] += 1
            elif field is not None and "$ref" in rule:
                compare(field, rule["$ref"].rpartition("/")[2])
            elif field is None or type(field) is types[rule["type"]]:
                seen["fields that agree"] += 1
            else:
                seen[f"{name}.{key} is described as {rule['type']}, not {type(field).__name__}"] += 1

    def check(request, reply):
        route = re.sub(r"/(\d+|team%2Fapp)(?=/)", "/N", request.path)
        operation = operations.get(route)
        if operation:
            declared = {parameter["name"]: parameter for parameter in operation["parameters"]}
            for name, value in request.parameters.items():
                fits = name in declared and value in declared[name].get("enum", [value])
                seen["parameters that agree" if fits else f"no {name}={value} in {route}"] += 1
        else:
            seen[f"no operation {route}"] += 1
        names = [f"API_Entities_{name}" for name in entities[route.rpartition("/")[2]]]
        defined = next((name for name in names if name in definitions), None)
        _, _, body = reply
        for entity in body:
            if defined:
                compare(entity, defined)
            else:
                seen[f"no definition {names[0]}"] += 1
        return reply

    with hosted(Tracker(RandomTickets(120, 120))) as (host, run):
        host.edit = check
        run("gitlab")
    print("Against GitLab's description:")
    for what, count in sorted(seen.items()):
        print(f"  {count:6,}  {what}")


class RestHost(TrackerHost):
    """Also serves what only Perceval asks for: GitHub's REST API, and more of GitLab's."""

    def route(self, request):
        tickets = self.trackers[PROJECT].tickets
        path = request.path
        request.headers["authorization"] = f"Bearer {self.token}"
        if found := re.fullmatch(rf"/api/v3/repos/{PROJECT}/(issues|pulls)(?:/(\d+))?(?:/(\w+))?", path):
            section, number, part = found.groups()
            if not number:
                return gitlab_server.paged(self, request, list(tickets.values()), _rest)
            ticket = tickets[int(number)]
            if not part:
                return 200, {}, _rest(ticket)
            return gitlab_server.paged(self, request, _rest_parts(ticket)[section, part])
        if found := re.search(r"/merge_requests/(\d+)$", path):
            pull = gitlab_server.entity_of(PROJECT, tickets[int(found[1])])
            return 200, {}, pull | {"merged_by": pull["merge_user"]}
        if path.endswith(("/award_emoji", "/versions", "/orgs")):
            return 200, {}, []
        if re.fullmatch(r"/api/v3/(rate_limit|users/[^/]+)|/api/v4/projects/[^/]+", path):
            return 200, {}, {}
        return super().route(request)


def _rest_text(author, text, time):
    times = dict.fromkeys(("created_at", "updated_at", "submitted_at"), github_server.stamp(time))
    return {"user": {"login": author or "ghost"}, "body": text, "reactions": {"total_count": 0}, **times}


def _rest(ticket):
    entity = {
        **_rest_text(ticket.author, ticket.text, ticket.created),
        **dict.fromkeys(("assignee", "assignees", "merged_by", "requested_reviewers")),
        "id": ticket.number,
        "number": ticket.number,
        "title": ticket.title,
        "closed_at": github_server.stamp(ticket.closed),
        "labels": [{"name": name} for name in ticket.labels],
        "comments": len(ticket.notes),
        "review_comments": sum(len(verdict.notes) for verdict in ticket.verdicts),
        "commits": len(ticket.commits),
        "merge_commit_sha": ticket.merge,
    }
    if ticket.is_pull:
        entity |= {"pull_request": {}, "base": {}}
    return entity


def _rest_parts(ticket):
    def notes(some):
        return [_rest_text(note.author, note.text, note.time) for note in some]

    def review(verdict):
        return _rest_text(verdict.author, verdict.text, verdict.time) | {"state": verdict.state.upper()}

    return {
        ("issues", "comments"): notes(ticket.notes),
        ("pulls", "comments"): notes(note for verdict in ticket.verdicts for note in verdict.notes),
        ("pulls", "commits"): [{"sha": id} for id in ticket.commits],
        ("pulls", "reviews"): list(map(review, ticket.verdicts)),
    }


def _their_facts(service, category, item):
    """A fact is a tuple that starts with what it is about. `_our_facts` gives the same from our tables."""

    def written(entity, text):
        user = entity.get("user") or entity["author"]
        login = user.get("login") or user["username"]
        author = None if login in ("ghost", "ghost1") else login
        return author, datetime.fromisoformat(entity["created_at"]), text or ""

    number = item.get("number") or item["iid"]
    for field in ("comments_data", "review_comments_data", "notes_data"):
        for comment in item.get(field, ()):
            if not comment.get("system"):
                yield "comment", number, *written(comment, comment["body"])
    for review in item.get("reviews_data", ()):
        yield "review", number, *written(review, review["body"]), review["state"].lower()
    for id in item.get("commits_data", ()):
        yield "commit", number, id
    if service == "github" and category == "issue" and "pull_request" in item:
        return  # It comes again among the pull requests.
    closed = item.get("merged_at") or item["closed_at"]
    closed_time = datetime.fromisoformat(closed) if closed else None
    labels = tuple(sorted(label["name"] if service == "github" else label for label in item["labels"]))
    own = written(item, item.get("body") or item.get("description"))
    yield "item", number, *own, item["title"], labels, closed_time, item.get("merge_commit_sha")


def _our_facts(service, results):
    for row in (*results["issues"], *results["pulls"]):
        own = row["author"], row["created_time"], row["text"], row["title"], tuple(row["labels"])
        yield "item", row["number"], *own, row["closed_time"], row.get("merge_commit")
    for row in results["comments"]:
        yield "comment", row["number"], row["author"], row["created_time"], row["text"]
    if service == "gitlab":  # Perceval has neither reviews nor commits for it.
        return
    for row in results["reviews"]:
        yield "review", row["number"], row["author"], row["time"], row["text"], row["state"]
    for row in results["links"]:
        if row["evidence"] == "contains":
            yield "commit", row["number"], row["commit"]


def _ask_perceval(program, host, service, category):
    command = [program, service, *PROJECT.split("/"), "--enterprise-url", host.url, "--no-archive"]
    command += ["--category", category, "--json-line", "--api-token", host.token]
    done = subprocess.run(command, capture_output=True, check=True, env=SEALED | host.environ)
    for line in done.stdout.splitlines():
        yield from _their_facts(service, category, json.loads(line)["data"])


def against_perceval(program):
    with hosted(Tracker(RandomTickets(200, 200)), RestHost) as (host, run):
        for service, pulls in (("github", "pull_request"), ("gitlab", "merge_request")):
            _, results = run(service)
            ours = Counter(_our_facts(service, results))
            our_requests = len(host.requests)
            theirs = Counter()
            for category in ("issue", pulls):
                theirs.update(_ask_perceval(program, host, service, category))
            agreed = dict(Counter(about for about, *_ in (ours & theirs).elements()))
            print(
                f"{service}: {agreed} agree with Perceval,",
                f"{(ours - theirs).total()} are only ours and {(theirs - ours).total()} only its;",
                f"{our_requests:,} requests against {len(host.requests) - our_requests:,}",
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
        requests(1000, 0, SERVICES)
        requests(1, 1000, SERVICES)
