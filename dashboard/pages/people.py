"""The pages of a project's members, of one's own account, and of the audit log."""

from starlette.requests import Request

from dashboard.lists.listing import as_listing, requested_page
from dashboard.page import Page, Section, View
from domain.access.keys import Scope
from domain.access.people import MIN_PASSWORD, Role
from domain.access.sign_on import SIGN_ON_PATH
from resolvers.access.accounts import own_keys, signed_in_person
from resolvers.access.audit import list_audit_log
from resolvers.access.members import list_invitations, list_members
from resolvers.context import Context
from transport.authentication import PERSON_COOKIE


async def show_members(ctx: Context, request: Request) -> View:
    invitations = await list_invitations(ctx) if ctx.allows(Scope.ADMIN) else []
    return View("members.html", {"members": await list_members(ctx), "invitations": invitations, "roles": list(Role)})


async def show_account(ctx: Context, request: Request) -> View:
    person = await signed_in_person(ctx, request.cookies.get(PERSON_COOKIE))
    values = {
        "person": person,
        "keys": await own_keys(ctx, person) if person else [],
        "shortest": MIN_PASSWORD,
        "sign_on": ctx.services.policy.sign_on and SIGN_ON_PATH,
    }
    return View("account.html", values)


async def show_audit_log(ctx: Context, request: Request) -> View:
    return View("audit.html", {"listing": as_listing(request, await list_audit_log(ctx, requested_page(request)), {})})


PAGES = [
    Page("/members", Section("Members", "/members", "people", is_setting=True), show_members),
    Page("/audit", Section("Audit log", "/audit", "report", (Scope.ADMIN,), is_setting=True), show_audit_log),
    Page("/account", Section("Account", "/account", "person", is_setting=True), show_account),
]
