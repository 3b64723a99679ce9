"""The whole database as one file. It needs no pg_dump, whose version would have to match the server's."""
