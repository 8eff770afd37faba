"""A git server on loopback that also tells sizes, as GitHub's and GitLab's GraphQL APIs do."""

import json

import graphql

from tests.gitserver import GitServer

TOKEN = "size-token"
SCHEMA = graphql.build_schema("""
type Query {
    repository(owner: String!, name: String!): Repository
    projects(fullPaths: [String!], first: Int): ProjectConnection }
type Repository { diskUsage: Int }
type ProjectConnection { nodes: [Project] }
type Project { fullPath: ID!  statistics: ProjectStatistics }
type ProjectStatistics { repositorySize: Float! }
""")


class SizeServer(GitServer):
    def __init__(self, root, sizes=()):
        super().__init__(root)
        self.sizes = dict(sizes)
        """The bytes by path. With None, the repository exists but its size is withheld."""
        self.instead = None
        """A status with headers and content, to give for every question."""
        self.headers = []
        self.delay = 0
        """The seconds that an answer takes."""
        self.answer = self._answer

    @property
    def as_github(self):
        return {"GITHUB_API_URL": self.url("api/v3"), "GITHUB_TOKEN": TOKEN}

    @property
    def as_gitlab(self):
        return {"GITLAB_URL": self.url(), "GITLAB_TOKEN": TOKEN}

    @property
    def questions(self):
        return [request for request in self.requests if request.path == "/api/graphql"]

    def _answer(self, request):
        if request.path != "/api/graphql":
            return None
        self.closing.wait(self.delay)
        if self.instead:
            return self.instead
        if request.authorization != f"Bearer {TOKEN}":
            return (401,)
        asked = json.loads(request.body)
        root = {"repository": self._repository, "projects": self._projects}
        result = graphql.graphql_sync(SCHEMA, asked["query"], root, variable_values=asked["variables"])
        return 200, self.headers, json.dumps(result.formatted).encode()

    def _repository(self, _, owner, name):
        size = self.sizes[f"{owner}/{name}"]
        return {"diskUsage": size and round(size / 1024)}

    def _projects(self, _, first, **arguments):
        paths = {path.lower() for path in arguments["fullPaths"]}
        if len(paths) > 50:
            raise ValueError("too many paths")
        nodes = [
            {"fullPath": path, "statistics": size and {"repositorySize": size}}
            for path, size in self.sizes.items()
            if path.lower() in paths
        ]
        return {"nodes": nodes[:first]}
