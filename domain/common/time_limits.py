"""The time limits of a request and of a background job, in seconds.

They rise in the order of this file. An inner wait ends before the outer one that contains it, so the error names the
real cause, and slow background work gives way before a report is refused.
"""

# In a background job's transaction. The wait for a lock ends first, so that it is not blamed on the job's item.
JOB_LOCK = 2
# A readiness probe or a scrape of the metrics, which should get its answer before the prober gives up.
PROBE = 3
# A job's slow statement ends, and frees its locks, before intake stops waiting for them.
JOB_STATEMENT = 4
# The wait for a connection, or for a turn to write calls.
QUEUE = 4
LOCK = 5
# The database's answer to intake: a key's look-up, or a commit. It allows for a full wait for a lock, and ends before
# the clients give up, after 10 seconds.
INTAKE = 7
# What open requests get after a stop signal, which is enough for a commit that has begun.
SHUTDOWN = 8
# Also the limit on an idle transaction, and on a request's wait for its own earlier statements.
STATEMENT = 15
# The database's answer to anything else. Postgres enforces the shorter limits, so this one means that it is silent.
RESPONSE = 20
# An idle HTTP connection. Proxies commonly close theirs after 60, so none sends a report on one that we are closing.
KEEP_ALIVE = 75
