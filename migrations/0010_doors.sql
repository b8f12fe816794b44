-- OpenAI-compatible clients, and the MCP servers that a bot may call.

ALTER TABLE turns
    -- A digest of the key, the person and the whole history that such a client sent with this turn.
    ADD COLUMN history text,
    -- The last call that was sent to an MCP server. Without a result, it is never sent again.
    ADD COLUMN sent_call text;
CREATE INDEX ON turns (history) WHERE history IS NOT NULL;

CREATE INDEX ON sessions (bot_id, key_id) WHERE platform = 'mcp';

CREATE TABLE mcp_servers (
    id           uuid PRIMARY KEY,
    bot_id       uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    name         text COLLATE "C" NOT NULL,
    -- The URL and the headers, encrypted with the secret key, and the part of the URL that is shown.
    sealed       text NOT NULL,
    origin       text NOT NULL,
    tools        text NOT NULL,
    timeout_secs integer NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    UNIQUE (bot_id, name)
);
