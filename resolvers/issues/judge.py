"""The background job in which a language model decides suggested merges. Grouping never waits for it."""

from functools import partial
from typing import NamedTuple
from uuid import UUID

from db.core.database import Database
from db.feedback.events import lock_project
from db.feedback.read import get_reports
from db.issues import judge as queue
from db.issues.read import get_issues
from db.issues.suggestions import delete_suggestions, read_waiting
from domain.common.model_choice import Judge
from domain.feedback.models import UNRESOLVED
from domain.issues.judge import INSTRUCTIONS, MAX_CANDIDATES, question_for, read_choice
from domain.issues.merging import MergeRule
from domain.jobs import Job
from providers.language_model import complete
from resolvers.context import Services
from resolvers.issues.merging import begin_merge
from resolvers.issues.propagation import apply_pending_changes
from resolvers.issues.suggestions import find_waiting
from resolvers.runtime.set_aside import process_item

_REPORTS_SHOWN = 2


class _Question(NamedTuple):
    issue_id: UUID
    candidates: list[UUID]
    text: str


async def judge_suggestions(services: Services) -> bool:
    """Judge one issue of each project, so that none takes the whole budget. Return whether any was judged."""
    if not (judge := services.policy.judge):
        return False
    db = services.db
    async with db.session() as session:
        waiting = await queue.projects_to_judge(session, judge.daily_limit)
    # A failure sets the project's whole queue aside, so that an outage of the model does not use up the budget.
    done = [await process_item(db, Job.JUDGE, id, "suggestions", partial(judge_next, db, judge, id)) for id in waiting]
    return any(done)


async def judge_next(db: Database, judge: Judge, project_id: int) -> None:
    """Ask about the project's best suggestion that is due, with no connection held during the call."""
    question = await _claim(db, judge, project_id)
    if question is None:
        return
    answer = await complete(judge.model, INSTRUCTIONS, question.text)
    choice = read_choice(answer.text, len(question.candidates))
    async with db.transaction() as session:
        await lock_project(session, project_id)
        if choice is None:
            await delete_suggestions(session, project_id, question.issue_id, question.candidates)
            await queue.postpone(session, project_id, question.issue_id, retry=False)
            return
        # The owner may have answered, merged or closed either issue during the call.
        pair = await find_waiting(session, project_id, question.issue_id, question.candidates[choice])
        if pair is None or any(issue.status not in UNRESOLVED for issue in pair):
            return
        newer, older = pair
        await begin_merge(session, project_id, [newer], older, MergeRule.JUDGE, rule=MergeRule.JUDGE)
    await apply_pending_changes(db, project_id, older.id)


async def _claim(db: Database, judge: Judge, project_id: int) -> _Question | None:
    """Count the attempt and the question before asking, so that a crash or a failure cannot make either free."""
    async with db.transaction() as session:
        await lock_project(session, project_id)
        issue_id = await queue.next_to_judge(session, project_id)
        if issue_id is None:
            return None
        others = [pair.other_id for pair in await read_waiting(session, project_id, MAX_CANDIDATES, issue_id)]
        issues = await get_issues(session, project_id, [issue_id, *others])
        is_open = issues[issue_id].status in UNRESOLVED
        candidates = [other for other in others if is_open and issues[other].status in UNRESOLVED]
        if candidates and not await queue.spend_question(session, judge.daily_limit):
            return None
        await queue.postpone(session, project_id, issue_id, retry=bool(candidates))
        if not candidates:
            return None
    async with db.session() as session:
        reports, *theirs = [
            await get_reports(
                session, project_id, await queue.first_report_ids(session, project_id, id, _REPORTS_SHOWN)
            )
            for id in (issue_id, *candidates)
        ]
    return _Question(issue_id, candidates, question_for(reports, theirs))
