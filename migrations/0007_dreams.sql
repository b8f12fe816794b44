-- The history that Dream reads, its cursors, and its runs.

ALTER TABLE sessions
    -- How many of the said messages the history covers.
    ADD COLUMN summarised integer NOT NULL DEFAULT 0,
    -- When to look at the rest. NULL while there is none.
    ADD COLUMN summary_due timestamptz;
UPDATE sessions SET summary_due = now() WHERE said > 0;
CREATE INDEX ON sessions (summary_due) WHERE summary_due IS NOT NULL;

CREATE TABLE dream_cursors (
    bot_id        uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    circle        text NOT NULL,
    -- The positions of the last summary, and of the last that was dreamed.
    written       bigint NOT NULL,
    dreamed       bigint NOT NULL DEFAULT 0,
    waiting_since timestamptz NOT NULL DEFAULT now(),
    failures      integer NOT NULL DEFAULT 0,
    -- When to look at it. NULL while nothing waits.
    due           timestamptz DEFAULT now(),
    PRIMARY KEY (bot_id, circle)
);
CREATE INDEX ON dream_cursors (due) WHERE due IS NOT NULL;

CREATE TABLE summaries (
    bot_id     uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    circle     text NOT NULL,
    position   bigint NOT NULL,
    -- NULL for history that was imported.
    session_id uuid REFERENCES sessions ON DELETE CASCADE,
    time       timestamptz NOT NULL,
    text       text NOT NULL,
    PRIMARY KEY (bot_id, circle, position)
);
CREATE INDEX ON summaries (session_id);

CREATE TABLE dreams (
    id            uuid PRIMARY KEY,
    bot_id        uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    job_id        uuid NOT NULL,
    circle        text NOT NULL,
    status        text NOT NULL,
    summaries     integer NOT NULL,
    steps         integer NOT NULL,
    input_tokens  bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    commit        text,
    proposals     uuid[] NOT NULL,
    note          text,
    error         jsonb,
    started_at    timestamptz NOT NULL,
    finished_at   timestamptz NOT NULL
);
CREATE INDEX ON dreams (bot_id, id);
