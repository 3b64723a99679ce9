"""A subscription stays with its project, whichever project has its name later."""

from types import SimpleNamespace

import psycopg
import pytest

from db.migrations import migrate, migration_transaction, upgrade
from resolvers.access.project_management import delete_project, rename_project
from tests.billing.stripe_stand_in import deliver, subscription

RELEASED = """
    INSERT INTO projects (id, name) VALUES (7, 'lapsed'), (8, 'paying');
    SELECT setval(pg_get_serial_sequence('projects', 'id'), 8);
    INSERT INTO event_heads (project_id, epoch) VALUES (7, 1), (8, 1);
    INSERT INTO stripe_subscriptions VALUES ('sub_lapsed', NULL, 'cus_lapsed', 1, 2), ('sub_paying', 8, 'cus', 1, 1);
"""


def change(project, operation, **given):
    project.run(lambda ctx: operation.perform(ctx, given))


def paid_for(server, name):
    [(project_id,)] = server.sql("SELECT project_id FROM stripe_subscriptions WHERE id = %s", [f"sub_{name}"])
    return project_id


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_subscription_that_recovers_does_not_pay_for_a_namesake(billing_server, new_project, is_deleted):
    project = new_project(billing_server)
    name = project.name
    deliver(project, subscription(project, at=1))
    deliver(project, subscription(project, "past_due", at=2))
    if is_deleted:
        change(project, delete_project, name=name, confirm=name)
    else:
        change(project, rename_project, name=name, to=f"{name}-new")
    namesake = new_project(billing_server, name)
    for at in (3, 4):
        deliver(namesake, subscription(project, at=at))
        assert paid_for(billing_server, name) == (None if is_deleted else project.id)


def test_another_name_in_its_metadata_moves_a_subscription(billing_server, new_project):
    first, second = new_project(billing_server), new_project(billing_server)
    deliver(first, subscription(first, at=1))
    moved = subscription(second, at=2)
    moved["data"]["object"]["id"] = f"sub_{first.name}"
    deliver(first, moved)
    assert paid_for(billing_server, first.name) == second.id


def test_subscriptions_of_format_0022_stay_with_their_projects(new_database, start_server, new_project, stripe):
    with migration_transaction(url := new_database()) as migrating:
        upgrade(migrating, "0022")
    with psycopg.connect(url) as connection:
        connection.execute(RELEASED)
    migrate(url)
    server = start_server(database_url=url, billing="on", **stripe.settings)
    server.sql("UPDATE projects SET name = name || '-new' WHERE id IN (7, 8)")
    namesake = new_project(server, "lapsed")
    for name in ("lapsed", "paying"):
        deliver(namesake, subscription(SimpleNamespace(name=name), at=2))
    assert (paid_for(server, "lapsed"), paid_for(server, "paying")) == (7, 8)
