"""The serving process: uvicorn, logging, signals and garbage collection."""
