import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import programs
from tests.support.browsers import assert_accessible as check_with_axe
from tests.support.browsers import wait_until_live

_TIMEOUT_MS = int(os.environ.get("BROWSER_TEST_TIMEOUT_MS", 45_000))


# Not session-scoped: Playwright keeps an event loop running in this thread, which would break `asyncio.run` elsewhere.
@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=_TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield (launched := playwright.chromium.launch(executable_path=programs.chromium()))
        launched.close()


@pytest.fixture
def new_page(browser):
    """Return `new_page(base_url, **context_options)`. Console output fails the test, unless it is `tolerated`."""
    contexts, console_output = [], []

    def create(base_url, tolerated=(), **options):
        def note(text):
            if not any(part in text for part in tolerated):
                console_output.append(text)

        options = {"viewport": {"width": 1280, "height": 900}, "reduced_motion": "reduce", **options}
        contexts.append(context := browser.new_context(base_url=base_url, **options))
        context.set_default_timeout(_TIMEOUT_MS)
        context.on("console", lambda message: note(message.text))
        context.on("weberror", lambda failure: note(failure.error.stack or failure.error.message))
        return context.new_page()

    yield create
    found = list(console_output)
    for context in contexts:
        context.close()
    assert not found


@pytest.fixture
def open_page(new_page):
    """Return `open_page(project, path, scope)`, which signs in and, if the key can read, waits for live updates."""

    def create(project, path="/", scope="admin", clock=False, **options):
        page = new_page(project.server.url, **options)
        if clock:
            page.clock.install()
        assert page.request.post("/login", form={"key": project.keys[scope]}, max_redirects=0).status == 303
        page.goto(path)
        if scope != "query":
            wait_until_live(page)
        return page

    return create


@pytest.fixture
def assert_accessible():
    return check_with_axe
