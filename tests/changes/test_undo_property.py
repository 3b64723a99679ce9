"""An undo after any bulk change restores every row that nobody has changed since, and alters no other."""

from collections import Counter
from random import Random

import pytest

from domain.feedback.models import UNRESOLVED, Status
from tests.changes.helpers import bulk, imported, states, undo
from tests.issues.helpers import rows

ROUNDS = 40
STATUSES = list(Status)
TOOLS = ["a", "b", "c", "d"]
NOTES = [None, "one", "two"]
FIELDS = {
    "reports": {"status": STATUSES, "resolution_notes": NOTES},
    "issues": {"status": STATUSES, "public_note": NOTES, "assignee": NOTES, "resolved_in_release": [None, "1", "2"]},
}


class Triage:
    """Makes random changes to a project whose reports were imported in every state."""

    def __init__(self, project, seed):
        self.project, self.random = project, Random(seed)
        reports = [{"tool_name": tool, "problem_key": tool, **self.fields("reports")} for tool in TOOLS * 3]
        imported(project, reports)
        query = "SELECT id::text, issue_id::text FROM mcp_feedback WHERE project_id = %(project)s ORDER BY seq"
        self.issue_of = dict(rows(project, query))
        self.ids = {"reports": list(self.issue_of), "issues": list(dict.fromkeys(self.issue_of.values()))}

    def fields(self, subject):
        choices = FIELDS[subject]
        names = [name for name in choices if self.random.random() < (0.8 if name == "status" else 0.4)]
        return {name: self.random.choice(choices[name]) for name in names or ["status"]}

    def bulk(self, subject):
        ids, sample = self.ids[subject], self.random.sample
        selections = [
            {"ids": sample(ids, self.random.randint(1, len(ids)))},
            {"filter": {"status": sample(STATUSES, 2)}},
            {"filter": {"tool_names": sample(TOOLS, 2)}, "exclude_ids": sample(ids, self.random.randint(0, 1))},
        ]
        return bulk(self.project, subject, **self.random.choice(selections), **self.fields(subject))

    def single(self):
        subject, path = self.random.choice([("reports", "feedback"), ("issues", "issues")])
        id = self.random.choice(self.ids[subject])
        assert self.project.http.patch(f"/api/{path}/{id}", json=self.fields(subject)).is_success

    def reports_of(self, issue_id):
        return [id for id in self.ids["reports"] if self.issue_of[id] == issue_id]


def is_open_without_open_reports(state, issue_id, reports):
    return state[issue_id][0] in UNRESOLVED and not any(state[id][0] in UNRESOLVED for id in reports)


@pytest.mark.slow
@pytest.mark.parametrize("subject", FIELDS)
def test_an_undo_restores_what_nobody_has_changed_since(project, subject):
    triage, seen = Triage(project, seed=subject), Counter()
    for _ in range(ROUNDS):
        before = states(project)
        change = triage.bulk(subject)
        after = latest = states(project)
        touched, with_new_status = set(), set()
        for _ in range(triage.random.choice([0, 1, 3])):
            triage.single()
            previous, latest = latest, states(project)
            touched |= {id for id in latest if latest[id] != previous[id]}
            with_new_status |= {id for id in latest if latest[id][0] != previous[id][0]}

        result = undo(project, change)

        undone = states(project)
        for id, issue_id in triage.issue_of.items():
            if subject == "reports":
                assert undone[id] == (latest if id in touched else before)[id]
            else:
                # A change to issues gives reports only a status, so a new note doesn't keep that from being restored.
                is_skipped = id in with_new_status or issue_id in touched
                assert undone[id] == ((latest if is_skipped else before)[id][0], latest[id][1])
        for id in triage.ids["issues"]:
            reports = triage.reports_of(id)
            if touched.isdisjoint([id, *reports]):
                assert undone[id] == before[id]
            elif subject == "issues" and id in touched:
                assert undone[id] == latest[id]
            elif subject == "issues":
                # Its status may have followed its reports since.
                assert undone[id][3:] == before[id][3:]
            if id not in touched and not is_open_without_open_reports(before, id, reports):
                assert not is_open_without_open_reports(undone, id, reports)
        altered = {id for id in triage.ids[subject] if after[id] != before[id]}
        assert result == {"restored": len(altered - touched), "skipped": len(altered & touched)}
        seen.update(result)
        # Without this, the rounds would keep to the first state.
        triage.bulk(triage.random.choice(list(FIELDS)))
    assert min(seen["restored"], seen["skipped"]) >= 5


def test_changes_can_be_undone_one_after_another_in_reverse_order(project):
    triage = Triage(project, seed="stack")
    stack = [(states(project), triage.bulk(triage.random.choice(list(FIELDS)))) for _ in range(ROUNDS)]
    for before, change in reversed(stack):
        assert undo(project, change)["skipped"] == 0
        assert states(project) == before
