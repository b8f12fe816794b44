-- Who is signed in to the console, and the one-time links that sign in.

CREATE TABLE sign_ins (
    -- SHA-256 of the cookie's or the link's secret.
    digest     text PRIMARY KEY,
    kind       text NOT NULL,
    -- It has this key's rights, for as long as the key is good.
    key_id     uuid NOT NULL REFERENCES api_keys ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON sign_ins (expires_at);
