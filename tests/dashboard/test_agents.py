from dataclasses import replace
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from dashboard.links import link
from db.reputation import scores
from domain.reputation.arguments import PeriodQuery
from domain.reputation.periods import WEEK
from resolvers.reputation.overview import get_agent_overview
from tests.reputation.chains import Chain


@pytest.fixture
def chain(project):
    return Chain(project)


@pytest.fixture
def open_agent(chain, open_page):
    return lambda query="": open_page(chain.project, f"/agents/{chain.id}/{chain.agent_id}{query}", "query")


def figure(page, name):
    return page.locator(".stat", has_text=name).locator("strong")


def client_column(page, heading, number):
    return page.locator(".card", has_text=heading).locator(f"tbody td:nth-child({number})")


def test_a_mended_import_changes_the_whole_page(chain, open_agent):
    chain.store(*(mistyped := [chain.rating(1, 9) for _ in range(3)]))
    page = open_agent()
    expect(client_column(page, "Most active", 3)).to_have_text(["9.0"])
    chain.store(*(replace(rating, value=90) for rating in mistyped))
    page.reload()
    expect(figure(page, "Mean score")).to_have_text("90.0")
    expect(client_column(page, "Most active", 3)).to_have_text(["90.0"])


def test_an_agent_is_found_as_it_is_listed_and_opens_on_a_period_with_ratings(chain, open_page):
    chain.store(chain.rating(1, 80, age=60 * WEEK))
    page = open_page(chain.project, link("/agents", search=f"Agent #{chain.agent_id}"), "query")
    page.get_by_role("link", name=f"Agent #{chain.agent_id}").click()
    expect(figure(page, "Mean score")).to_have_text("80.0")


def test_an_import_while_the_page_is_read_shows_in_no_part_of_it(chain, monkeypatch):
    chain.store(mistyped := chain.rating(1, 9))
    read_scores = scores.scores_in

    async def import_then_read(*arguments):
        chain.store(replace(mistyped, value=90))
        return await read_scores(*arguments)

    monkeypatch.setattr(scores, "scores_in", import_then_read)
    query = PeriodQuery.parse({"agent_id": chain.agent_id})
    agent = chain.project.run(lambda ctx: get_agent_overview(ctx, query))
    assert agent.summary.metrics.average_score == agent.clients.client_segments.new.average_score == 9
    assert chain.ask("getReputationSummary")["metrics"]["averageScore"] == 90


def test_clients_with_one_bad_score_are_listed_by_their_whole_names(chain, open_agent):
    names = [f"customer{number:02}@example.com" for number in range(12)]
    chain.store(*(chain.rating(name, 5) for name in names))
    expect(client_column(open_agent(), "Unhapp", 1)).to_have_text(names[:10])


def test_nearly_all_is_not_rounded_to_all(chain, open_agent):
    chain.store(*(chain.rating(client, 90 if client else 10) for client in range(250)))
    expect(figure(open_agent(), "Positive")).to_have_text("99.6%")


def test_the_whole_history_is_charted_with_its_years(chain, open_agent):
    chain.store(oldest := chain.rating(1, 20, age=300 * WEEK), chain.rating(2, 70), chain.rating(3, 80))
    page = open_agent("?period=all")
    chart = page.locator(".card", has_text="Mean score by 2 weeks")
    monday = datetime.fromtimestamp(oldest.timestamp - (oldest.timestamp - 4 * 86400) % WEEK, UTC)
    expect(chart.locator(".column title")).to_contain_text([f"{monday.year}: 20.0", ": 75.0"])
    expect(chart.locator(".labels")).to_contain_text(str(monday.year + 2))


def test_an_id_is_found_as_the_list_writes_it(chain, open_page):
    chain.store(chain.rating(1, 80))
    page = open_page(chain.project, f"/agents?search=%23{chain.agent_id}", "query")
    expect(page.locator("#page tbody a")).to_have_text([f"Agent #{chain.agent_id}"])


def test_with_billing_on_the_list_links_to_no_forbidden_page(start_server, new_project, open_page):
    chain = Chain(new_project(start_server(billing="on")))
    chain.store(chain.rating(1, 80))
    page = open_page(chain.project, "/agents", "query")
    expect(page.locator("#page tbody")).to_contain_text(f"#{chain.agent_id}")
    expect(page.locator("#page tbody a")).to_have_count(0)
    expect(page.locator(".notice")).to_contain_text("ask the tools")
