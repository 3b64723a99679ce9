-- The peer's table: our columns and rows, with the defaults that its stock mutation needs. dataset.py adds our indexes.
CREATE SCHEMA peer;
CREATE TABLE peer.reports (LIKE mcp_feedback INCLUDING CONSTRAINTS INCLUDING GENERATED);
-- In place of our search entries, it has the usual two GIN indexes, on its own rows.
ALTER TABLE peer.reports DROP content_bytes, ADD words tsvector NOT NULL GENERATED ALWAYS AS (
    to_tsvector('simple', regexp_replace(description, '[[:punct:]]+', ' ', 'g'))
) STORED;
INSERT INTO peer.reports (
    project_id, id, seq, created_at, updated_at, issue_id, category, severity, status, session_id, client_type, ticker,
    portfolio_name, tool_name, release, description, observed_value, expected_value, context, repairs
)
SELECT project_id, id, seq, created_at, updated_at, issue_id, category, severity, status, session_id, client_type,
    ticker, portfolio_name, tool_name, release, description, observed_value, expected_value, context, repairs
FROM mcp_feedback;
CREATE INDEX ON peer.reports USING gin (words);
CREATE INDEX ON peer.reports USING gin (context jsonb_path_ops) WHERE context <> '{}';

CREATE SEQUENCE peer.numbers START 1000000000;
ALTER TABLE peer.reports
    -- PostGraphile ends every ORDER BY with the primary key. With this one, that adds no sort.
    ADD PRIMARY KEY (project_id, seq),
    ALTER id SET DEFAULT gen_random_uuid(),
    ALTER seq SET DEFAULT nextval('peer.numbers'),
    ALTER created_at SET DEFAULT now(),
    ALTER updated_at SET DEFAULT now(),
    ALTER status SET DEFAULT 'new',
    ALTER context SET DEFAULT '{}',
    ALTER repairs SET DEFAULT '{}';

-- The row travels in the notification, so that no subscriber has to read it.
CREATE FUNCTION peer.announce() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('reports', json_build_object(
        'id', NEW.id, 'sessionId', NEW.session_id, 'category', NEW.category, 'severity', NEW.severity,
        'description', NEW.description, 'createdAt', NEW.created_at
    )::text);
    RETURN NULL;
END $$;
CREATE TRIGGER announce AFTER INSERT ON peer.reports FOR EACH ROW EXECUTE FUNCTION peer.announce();

CREATE FUNCTION peer.tallies(project int) RETURNS json STABLE PARALLEL SAFE LANGUAGE sql AS $$
    SELECT json_agg(tally) FROM (
        SELECT category, severity, status, count(*) FROM peer.reports WHERE project_id = project GROUP BY 1, 2, 3
    ) tally
$$;
