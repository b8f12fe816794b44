-- While a table is small, the planner would as soon walk one of these indexes to find an id as use
-- the primary key, and that plan is kept as the table grows. The conditions are always true, but
-- only a query that names the first column can prove it.
DROP INDEX sessions_bot_id_id_idx, turns_session_id_id_idx;
CREATE INDEX ON sessions (bot_id, id) WHERE bot_id IS NOT NULL;
CREATE INDEX ON turns (session_id, id) WHERE session_id IS NOT NULL;
