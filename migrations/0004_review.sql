-- Following renames, telling sessions of changes, and changes that wait for an admin.

CREATE INDEX ON commit_paths (bot_id, path, seq) WHERE renamed_from IS NOT NULL;

-- Set for a file whose text rests on a guess.
ALTER TABLE files ADD COLUMN warning jsonb;

-- The last commit that the session's snapshot shows or that it has been told of.
ALTER TABLE sessions ADD COLUMN noticed_seq bigint NOT NULL DEFAULT 0;

CREATE TABLE proposals (
    id         uuid PRIMARY KEY,
    bot_id     uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    status     text NOT NULL,
    message    text NOT NULL,
    cause      jsonb NOT NULL,
    diff       text NOT NULL,
    -- Side by side: each path, the blob that the bot saw there, and what it wants there.
    paths      text[] NOT NULL,
    bases      text[] NOT NULL,
    contents   bytea[] NOT NULL,
    -- The bot's last commit then, after which renames are followed.
    base_seq   bigint NOT NULL,
    commit     text,
    created_at timestamptz NOT NULL DEFAULT now(),
    decided_at timestamptz,
    decided_by text
);
CREATE INDEX ON proposals (bot_id, id);

-- Tells the other replicas which clones to erase.
CREATE TABLE purged_bots (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    bot_id   uuid NOT NULL,
    folder   text NOT NULL
);
