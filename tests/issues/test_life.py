"""Random reports, triage, merges, splits and undos go through the API, and through a plain model beside it."""

from collections import Counter
from random import Random

import pytest

from tests.changes.helpers import bulk, undo
from tests.issues import model
from tests.issues.helpers import ISSUE, assert_equals_a_recount, grouped, split
from tests.issues.model import OPEN, SEVERITIES, STATUSES
from tests.support.marks import with_slow

EVERYTHING = f"""{{
    issues(first: 100) {{ nodes {{ {ISSUE} assignee links dismissUntil dismissForever reportsFollowing }} }}
    feedbackList(first: 100) {{ nodes {{ id status issue {{ id }} }} }}
    mergeSuggestions {{ issue {{ id }} other {{ id }} score }}
}}"""
RELEASES = (None, "1.0", "2.0", "3.0")


class Run:
    def __init__(self, project, seed):
        self.project, self.random, self.done = project, Random(seed), Counter()
        self.model, self.changes, self.merged = {}, [], []
        self.shown = self.read()

    def read(self):
        """Return every issue with its reports' statuses, oldest first, and check what must always hold."""
        found = self.project.graphql(EVERYTHING)
        issues = {
            each["id"]: each | {"reports": {}}
            for each in sorted(found["issues"]["nodes"], key=lambda each: each["firstSeen"])
        }
        for report in reversed(found["feedbackList"]["nodes"]):
            issues[report["issue"]["id"]]["reports"][report["id"]] = report["status"]
        for issue in issues.values():
            assert issue["count"] == len(issue["reports"]) > 0
            assert not issue["reportsFollowing"]
            assert issue["status"] in OPEN or set(issue["reports"].values()).isdisjoint(OPEN)
            assert issue["status"] in OPEN or not issue["regressed"]
        self.suggestions = found["mergeSuggestions"]
        return issues

    def play(self, actions):
        for action in self.random.sample(actions, len(actions)):
            while len(self.shown) < 3:
                self.step(Run.report)
            self.step(action)

    def step(self, action):
        if action(self) is not False:
            self.done[action.__name__] += 1
        self.shown = self.read()
        if self.model is not None:
            expected = {id: issue.shown() for id, issue in self.model.items()}
            assert {id: {name: issue[name] for name in expected[id]} for id, issue in self.shown.items()} == expected, (
                action
            )

    def in_model(self, id):
        """Once the model has been dropped, its calls go to a throwaway issue that needs no history."""
        return self.model.setdefault(id, model.Issue()) if self.model is not None else _Ignoring()

    def some(self, items, most):
        return self.random.sample(list(items), self.random.randint(1, min(most, len(items))))

    def any_report(self):
        return self.random.choice([(id, report) for id, issue in self.shown.items() for report in issue["reports"]])

    def report(self):
        severity, release = self.random.choices(SEVERITIES, [4, 2, 1])[0], self.random.choice(RELEASES)
        key = str(self.random.randrange(4 if len(self.shown) > 2 else 1000))
        id, issue_id = grouped(self.project, f"Fault {key}", problem_key=key, severity=severity, release=release)
        self.in_model(issue_id).receive(id, model.Report(severity, release))

    def new_status(self):
        status = self.random.choice(STATUSES)
        release = {"resolved_in_release": self.random.choice(RELEASES)} if status == "RESOLVED" else {}
        forever = {"dismiss_forever": True} if status == "DISMISSED" and self.random.random() < 0.3 else {}
        return {"status": status, **release, **forever}

    def triage_issues(self):
        ids, fields = self.some(self.shown, 2), self.new_status()
        self.changes.append(bulk(self.project, "issues", ids=ids, **fields))
        for id in ids:
            self.in_model(id).set_status(
                fields["status"], fields.get("resolved_in_release"), "dismiss_forever" in fields
            )

    def assign(self):
        id, name = self.random.choice(list(self.shown)), self.random.choice(["ann", "bo", None])
        links = tuple(f"https://example.com/{number}" for number in self.some(range(4), 2))
        self.changes.append(bulk(self.project, "issues", ids=[id], assignee=name, links=links, public_note=name))
        self.in_model(id).assignee, self.in_model(id).links = name, links

    def triage_report(self):
        (issue_id, id), status = self.any_report(), self.random.choice(STATUSES)
        self.changes.append(bulk(self.project, "reports", ids=[id], status=status))
        self.in_model(issue_id).set_report_status(id, status)

    def delete_report(self):
        issue_id, id = self.any_report()
        assert self.project.http.delete(f"/api/feedback/{id}").is_success
        self.in_model(issue_id).remove([id])
        if self.model and not self.model[issue_id].reports:
            del self.model[issue_id]

    def send_merge(self, into, ids):
        keep_open = self.random.random() < 0.6
        self.project.http.post(
            "/api/issues/merge", json={"into": into, "ids": ids, "keep_open": keep_open}
        ).raise_for_status()
        return keep_open

    def send_unmerge(self, id):
        query = "mutation($id: ID!) { unmergeIssue(id: $id) { id } }"
        return "errors" not in self.project.http.post("/graphql", json={"query": query, "variables": {"id": id}}).json()

    def merge(self):
        into, other = self.random.sample(list(self.shown), 2)
        keep_open = self.send_merge(into, [other])
        self.merged.append(other)
        if self.model:
            self.model[into].merge(self.model.pop(other), keep_open)

    def split(self):
        # Taking all the reports of a merged issue is an unmerge, which the model leaves to the free steps.
        large = [
            id
            for id, each in self.shown.items()
            if each["count"] > 1 and not (self.model and self.model[id].has_merges)
        ]
        if not large:
            return False
        reports = self.shown[id := self.random.choice(large)]["reports"]
        new = split(self.project, *(ids := self.some(reports, len(reports) - 1)))
        if self.model:
            self.model[new["id"]] = self.model[id].split(ids)
        return True

    def assert_restored(self, suggestions):
        restored = self.read()
        assert list(restored) == list(self.shown)
        for id, issue in restored.items():
            assert issue == self.shown[id]
        assert self.suggestions == suggestions

    def change_and_undo(self):
        suggestions, changes = self.suggestions, []
        for _ in range(self.random.randint(1, 3)):
            if self.random.random() < 0.5:
                fields = self.new_status() | {"assignee": "cy", "title": self.random.choice(["Mine", ""])}
                changes.append(bulk(self.project, "issues", ids=self.some(self.shown, 1), **fields))
            else:
                ids = self.some([id for issue in self.shown.values() for id in issue["reports"]], 8)
                changes.append(bulk(self.project, "reports", ids=ids, status=self.random.choice(STATUSES)))
            self.read()
        assert [undo(self.project, change)["skipped"] for change in reversed(changes)] == [0] * len(changes)
        self.assert_restored(suggestions)

    def merge_and_unmerge(self):
        suggestions, (into, *ids) = self.suggestions, self.random.sample(list(self.shown), 3)
        self.send_merge(into, ids)
        self.read()
        assert all(map(self.send_unmerge, self.random.sample(ids, 2)))
        self.assert_restored(suggestions)

    def undo_an_earlier_change(self):
        undo(self.project, self.random.choice(self.changes[-4:]))

    def unmerge_an_earlier_merge(self):
        return bool(self.merged) and self.send_unmerge(self.merged.pop(self.random.randrange(len(self.merged))))


class _Ignoring:
    def __getattr__(self, _):
        return lambda *_: None


MODELLED = [
    *[Run.report, Run.triage_issues, Run.triage_report] * 3,
    *[Run.assign, Run.delete_report, Run.merge, Run.split, Run.split, Run.change_and_undo, Run.merge_and_unmerge],
]
# What these restore depends on all that has happened since, so only the invariants are checked after them.
FREE = [*MODELLED, *[Run.merge, Run.undo_an_earlier_change, Run.unmerge_an_earlier_merge] * 3]


@pytest.mark.parametrize("seed", with_slow(range(8), *range(1, 8)))
def test_issues_follow_the_rules_whatever_is_done_to_them(project, seed):
    run = Run(project, seed)
    run.play(MODELLED * 4)
    run.model = None
    run.play(FREE * 2)
    assert_equals_a_recount(project)
    assert run.done.keys() == {action.__name__ for action in FREE}
