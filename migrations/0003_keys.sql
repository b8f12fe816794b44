-- API keys, and the results that they may ask for again.

CREATE TABLE api_keys (
    id         uuid PRIMARY KEY,
    name       text NOT NULL,
    role       text NOT NULL,
    -- NULL is every bot.
    bots       uuid[],
    -- SHA-256 of the key.
    digest     text NOT NULL UNIQUE,
    -- From a server's configuration, and good only on servers that still have it there.
    configured boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);

CREATE TABLE idempotent_requests (
    -- SHA-256 of the API key's id, the route and the Idempotency-Key.
    scope        text PRIMARY KEY,
    body_digest  text NOT NULL,
    operation_id uuid NOT NULL,
    session_id   uuid REFERENCES sessions ON DELETE CASCADE,
    -- NULL until the first request has its answer.
    status       smallint,
    response     bytea,
    created_at   timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON idempotent_requests (created_at);
CREATE INDEX ON idempotent_requests (session_id);
