-- Bots, their limits, and the origin of their memory.

CREATE TABLE bots (
    id           uuid PRIMARY KEY,
    slug         text NOT NULL UNIQUE,
    name         text NOT NULL,
    -- Fixed at creation, so that a new slug moves nothing on disk.
    folder       text NOT NULL UNIQUE,
    model        text,
    limits       jsonb NOT NULL,
    settings     jsonb NOT NULL,
    head         text NOT NULL,
    version      bigint NOT NULL DEFAULT 0,
    commit_count bigint NOT NULL DEFAULT 0,
    created_at   timestamptz NOT NULL DEFAULT now(),
    deleted_at   timestamptz
);

CREATE TABLE limit_changes (
    id       uuid PRIMARY KEY,
    bot_id   uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    time     timestamptz NOT NULL DEFAULT now(),
    key_id   uuid NOT NULL,
    key_name text NOT NULL,
    before   jsonb NOT NULL,
    after    jsonb NOT NULL
);
CREATE INDEX ON limit_changes (bot_id, id);

CREATE TABLE git_objects (
    bot_id  uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    id      text COLLATE "C" NOT NULL,
    -- The bot's version that first brought the object.
    version bigint NOT NULL,
    kind    smallint NOT NULL,
    data    bytea NOT NULL,
    PRIMARY KEY (bot_id, id)
);
CREATE INDEX ON git_objects (bot_id, version, id);

-- The three tables below index git_objects, so that no request walks history.

CREATE TABLE files (
    bot_id uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    path   text COLLATE "C" NOT NULL,
    blob   text NOT NULL,
    bytes  bigint NOT NULL,
    PRIMARY KEY (bot_id, path)
);

CREATE TABLE commits (
    bot_id  uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    -- From 1, parents before children.
    seq     bigint NOT NULL,
    id      text COLLATE "C" NOT NULL,
    time    timestamptz NOT NULL,
    message text NOT NULL,
    cause   jsonb NOT NULL,
    PRIMARY KEY (bot_id, seq),
    UNIQUE (bot_id, id)
);

CREATE TABLE commit_paths (
    bot_id       uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    path         text COLLATE "C" NOT NULL,
    seq          bigint NOT NULL,
    renamed_from text COLLATE "C",
    -- NULL for a deletion.
    blob         text,
    bytes        bigint NOT NULL,
    -- The file's blob in each parent.
    earlier      text[] NOT NULL,
    PRIMARY KEY (bot_id, path, seq)
);
CREATE INDEX ON commit_paths (bot_id, seq);

-- What befell a clone, such as a conflict or a rebuild.
CREATE TABLE memory_events (
    id      uuid PRIMARY KEY,
    bot_id  uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    time    timestamptz NOT NULL DEFAULT now(),
    warning jsonb NOT NULL
);
CREATE INDEX ON memory_events (bot_id, id);

-- Things that happen once in an installation's life.
CREATE TABLE milestones (
    name text PRIMARY KEY,
    time timestamptz NOT NULL DEFAULT now()
);
