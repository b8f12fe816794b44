-- Sessions, what their model has been sent, and the queue of work.

CREATE TABLE sessions (
    id               uuid PRIMARY KEY,
    bot_id           uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    key_id           uuid,
    kind             text NOT NULL,
    person           text,
    instructions     text,
    epoch            integer NOT NULL DEFAULT 1,
    -- The number of messages in the transcript, and so the next seq.
    length           bigint NOT NULL DEFAULT 0,
    -- The size of the last request and its answer, as the provider counted it.
    context_tokens   bigint NOT NULL DEFAULT 0,
    input_tokens     bigint NOT NULL DEFAULT 0,
    cached_tokens    bigint NOT NULL DEFAULT 0,
    output_tokens    bigint NOT NULL DEFAULT 0,
    -- The files that tools have shown in this epoch.
    reads            jsonb NOT NULL DEFAULT '{}',
    compaction_error jsonb,
    created_at       timestamptz NOT NULL DEFAULT now(),
    active_at        timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON sessions (bot_id, id);

-- Whatever is replayed to a model is text, because jsonb reorders keys and rewrites numbers.
CREATE TABLE epochs (
    session_id uuid NOT NULL REFERENCES sessions ON DELETE CASCADE,
    number     integer NOT NULL,
    snapshot   text NOT NULL,
    summary    text,
    -- The summary as the model gets it.
    opening    text,
    -- Messages from first_seq on are sent; those before own_seq came from an earlier epoch.
    first_seq  bigint NOT NULL,
    own_seq    bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (session_id, number)
);

CREATE TABLE messages (
    id         uuid PRIMARY KEY,
    session_id uuid NOT NULL REFERENCES sessions ON DELETE CASCADE,
    -- NULL while the message waits in the inbox.
    seq        bigint,
    epoch      integer NOT NULL,
    turn_id    uuid,
    role       text NOT NULL,
    -- As its author wrote it; payload is as the model gets it.
    text       text NOT NULL,
    name       text,
    time       timestamptz NOT NULL,
    payload    text NOT NULL,
    UNIQUE (session_id, seq)
);

CREATE TABLE turns (
    id            uuid PRIMARY KEY,
    session_id    uuid NOT NULL REFERENCES sessions ON DELETE CASCADE,
    status        text NOT NULL,
    text          text NOT NULL,
    person        text,
    -- The id that text has, or will have, in messages.
    message_id    uuid NOT NULL,
    reply         text,
    tool_rounds   integer NOT NULL DEFAULT 0,
    commits       text[] NOT NULL DEFAULT '{}',
    error         jsonb,
    input_tokens  bigint NOT NULL DEFAULT 0,
    cached_tokens bigint NOT NULL DEFAULT 0,
    output_tokens bigint NOT NULL DEFAULT 0,
    created_at    timestamptz NOT NULL DEFAULT now(),
    finished_at   timestamptz
);
CREATE INDEX ON turns (session_id, id);

-- A row lasts until its work is done. The jobs of one lane run one at a time, by position.
CREATE TABLE jobs (
    id          uuid PRIMARY KEY,
    bot_id      uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    lane        uuid NOT NULL,
    position    bigint GENERATED ALWAYS AS IDENTITY,
    work        jsonb NOT NULL,
    run_at      timestamptz NOT NULL DEFAULT now(),
    server_id   uuid,
    lease_until timestamptz,
    -- Grows with every claim; a write that names an older one is refused.
    fence       integer NOT NULL DEFAULT 0
);
CREATE INDEX ON jobs (lane, position);
