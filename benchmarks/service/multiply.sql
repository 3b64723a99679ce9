-- Turns each grouped report into :copies, with other ids, times and numbers, and keeps the counts true.
CREATE FUNCTION pg_temp.copy_id(id uuid, copy int) RETURNS uuid LANGUAGE sql
RETURN encode(set_byte(uuid_send(id), 15, get_byte(uuid_send(id), 15) # copy), 'hex')::uuid;

CREATE TEMPORARY TABLE originals AS SELECT * FROM mcp_feedback;
CREATE TEMPORARY TABLE members AS SELECT * FROM pattern_members;
-- The terms of the context come first. They are hashes, whose digits must stay.
CREATE TEMPORARY TABLE entries AS SELECT *, substring(terms FROM '^(?: #\w*)*') AS of_context FROM feedback_search;
TRUNCATE mcp_feedback, feedback_search, pattern_members, events;

INSERT INTO mcp_feedback (
    project_id, id, seq, created_at, updated_at, issue_id, category, severity, status, session_id, client_type, ticker,
    portfolio_name, tool_name, release, description, observed_value, expected_value, context, repairs, environment
)
SELECT project_id, pg_temp.copy_id(id, copy), seq * :copies + copy, created_at + copy * interval '1 ms',
    updated_at + copy * interval '1 ms', issue_id, category, severity, status, session_id, client_type, ticker,
    portfolio_name, tool_name, release,
    translate(description, '0123456789', substr('01234567890123456789', copy + 1, 10)),
    observed_value, expected_value, context, repairs, environment
FROM originals, generate_series(0, :copies - 1) AS copy ORDER BY 3;

INSERT INTO feedback_search (project_id, feedback_id, terms)
SELECT project_id, pg_temp.copy_id(feedback_id, copy), of_context
    || translate(substr(terms, length(of_context) + 1), '0123456789', substr('01234567890123456789', copy + 1, 10))
FROM entries, generate_series(0, :copies - 1) AS copy ORDER BY 2;

INSERT INTO pattern_members (project_id, feedback_id, seq, pattern_id, matched_pattern_id, rules_version, rule)
SELECT project_id, pg_temp.copy_id(feedback_id, copy), seq * :copies + copy, pattern_id, matched_pattern_id,
    rules_version, rule
FROM members, generate_series(0, :copies - 1) AS copy;

UPDATE feedback_counts SET reports = reports * :copies, mistakes = mistakes * :copies;
TRUNCATE feedback_hours;
INSERT INTO feedback_hours (project_id, environment, hour, severity, reports)
SELECT project_id, scope, date_trunc('hour', created_at, 'UTC'), severity, count(*)
FROM mcp_feedback, unnest(ARRAY['', environment]) AS scope GROUP BY 1, 2, 3, 4;
UPDATE issue_tallies SET reports = reports * :copies,
    days = (SELECT jsonb_object_agg(key, value::bigint * :copies) FROM jsonb_each_text(days))
WHERE kind <> 'last_day';
UPDATE issues SET count = count * :copies;
UPDATE event_heads SET last_seq = (last_seq + 1) * :copies, pruned_through = (last_seq + 1) * :copies;
UPDATE event_readers r SET read_through = h.last_seq FROM event_heads h WHERE h.project_id = r.project_id;
