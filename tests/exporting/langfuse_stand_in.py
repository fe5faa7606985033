"""A stand-in for a Langfuse server, which keeps scores as its API does."""

from base64 import b64decode
from datetime import UTC, datetime

PUBLIC, SECRET = "pk-lf-stand-in", "sk-lf-stand-in"


class StandIn:
    def __init__(self):
        self.projects = {PUBLIC: "p1", "pk-lf-rotated": "p1", "pk-lf-second": "p2"}
        self.stored = {"p1": {}, "p2": {}}  # scores by id, name and date
        self.scores = self.stored["p1"]
        self.statuses = []  # to answer batches with first
        self.refused_trace = None
        self.names_projects = True
        self.deletions_left = 50
        self.batches = 0

    def __call__(self, path, headers, body):
        public, secret = b64decode(headers["Authorization"].split()[1]).decode().split(":")
        if secret != SECRET:
            return 401, {"message": "Invalid credentials"}
        project = self.projects[public]
        if path == "/api/public/projects" and self.names_projects:
            return 200, {"data": [{"id": project}]}
        if path == "/api/public/ingestion":
            return self.ingest(self.stored[project], body["batch"])
        if path.startswith("DELETE /api/public/scores/"):
            return self.delete(self.stored[project], path.rpartition("/")[2])
        return 404, {}

    def ingest(self, scores, batch):
        self.batches += 1
        if self.statuses and (status := self.statuses.pop(0)):
            return status, {}, ("Retry-After", "42"), ("Location", "/elsewhere")
        results = {"successes": [], "errors": []}
        for event in batch:
            score, time = event["body"], datetime.fromisoformat(event["timestamp"])
            good = event["type"] == "score-create" and time.tzinfo
            if good and score["traceId"] != self.refused_trace:
                scores[score["id"], score["name"], time.astimezone(UTC).date()] = score
                results["successes"].append({"id": event["id"], "status": 201})
            else:
                results["errors"].append({"id": event["id"], "status": 400})
        return 207, results

    def delete(self, scores, id_):
        if not self.deletions_left:
            return 429, {}, ("Retry-After", "80000")
        self.deletions_left -= 1
        found = [scores.pop(key) for key in list(scores) if key[0] == id_]
        return (202, {}) if found else (404, {})

    def tags(self, project="p1"):
        return sorted((s["traceId"], s["value"]) for s in self.stored[project].values())
