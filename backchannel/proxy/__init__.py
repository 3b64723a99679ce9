"""`backchannel proxy`, which puts the feedback channel in front of a Streamable HTTP server in any language.

It drives the same relay as `wrap`. It is built on aiohttp, whose client takes a fraction of httpx's time for a request.
"""
