import pytest

from tests.access.people import Person


@pytest.fixture
def new_person(server):
    """`new_person(email=None, at=server)`: a browser that is not signed in yet."""
    people = []

    def create(email=None, at=server):
        people.append(Person(at, email))
        return people[-1]

    yield create
    for person in people:
        person.http.close()
