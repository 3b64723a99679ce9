"""Back up the database to one file, and restore it, without pg_dump, whose version must match the server's."""
