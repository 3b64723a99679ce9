"""Import the modules that use the SDK. It takes over a second, which would delay start-up or block the event loop."""

import asyncio
import importlib
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

# One thread, because two that enter the SDK's circular imports at different modules can deadlock.
_IMPORTER = ThreadPoolExecutor(1)


async def import_in_thread(name: str) -> ModuleType:
    return await asyncio.wrap_future(_IMPORTER.submit(importlib.import_module, name))
