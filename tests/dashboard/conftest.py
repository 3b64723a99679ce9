import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import programs
from tests.support.browsers import assert_accessible as check_with_axe
from tests.support.browsers import wait_until_live

_PATIENCE_MS = 45_000


# Not for the session: Playwright keeps an event loop running in this thread, which would break `asyncio.run` elsewhere.
@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield (launched := playwright.chromium.launch(executable_path=programs.chromium()))
        launched.close()


@pytest.fixture
def new_page(browser):
    """`new_page(base_url, **context_options)`. Anything in its console fails the test, unless `tolerated`."""
    contexts, complaints = [], []

    def create(base_url, tolerated=(), **options):
        def note(text):
            if not any(part in text for part in tolerated):
                complaints.append(text)

        options = {"viewport": {"width": 1280, "height": 900}, "reduced_motion": "reduce", **options}
        contexts.append(context := browser.new_context(base_url=base_url, **options))
        context.set_default_timeout(_PATIENCE_MS)
        context.on("console", lambda message: note(message.text))
        context.on("weberror", lambda failure: note(str(failure.error)))
        return context.new_page()

    yield create
    found = list(complaints)
    for context in contexts:
        context.close()
    assert not found


@pytest.fixture
def open_page(new_page):
    """`open_page(project, path, scope="admin")`: signed in and, where the key can read, live."""

    def create(project, path="/", scope="admin", **options):
        page = new_page(project.server.url, **options)
        assert page.request.post("/login", form={"key": project.keys[scope]}, max_redirects=0).status == 303
        page.goto(path)
        if scope != "query":
            wait_until_live(page)
        return page

    return create


@pytest.fixture
def assert_accessible():
    return check_with_axe
