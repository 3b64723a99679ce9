"""Tables, queries, migrations and the embedded Postgres."""
