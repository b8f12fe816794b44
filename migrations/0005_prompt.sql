-- People, projects, personalities, and content that an admin has vouched for.

CREATE TABLE people (
    bot_id      uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    id          text COLLATE "C" NOT NULL,
    name        text,
    -- May use the commands that change a group's session.
    may_command boolean NOT NULL DEFAULT false,
    created_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (bot_id, id)
);
INSERT INTO people (bot_id, id) SELECT DISTINCT bot_id, person FROM sessions WHERE person IS NOT NULL;

CREATE TABLE accounts (
    bot_id   uuid NOT NULL,
    platform text NOT NULL,
    account  text NOT NULL,
    person   text COLLATE "C" NOT NULL,
    PRIMARY KEY (bot_id, platform, account),
    FOREIGN KEY (bot_id, person) REFERENCES people ON DELETE CASCADE
);
CREATE INDEX ON accounts (bot_id, person);

CREATE TABLE projects (
    name       text COLLATE "C" PRIMARY KEY,
    path       text NOT NULL,
    overrides  jsonb NOT NULL,
    -- NULL is every bot.
    bots       uuid[],
    created_at timestamptz NOT NULL DEFAULT now()
);

-- Flagged content by its SHA-256: from outside and withheld, or trusted by an admin.
CREATE TABLE screened_content (
    bot_id     uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    digest     text NOT NULL,
    trusted_by text,
    time       timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (bot_id, digest)
);

ALTER TABLE sessions
    ADD COLUMN project text,
    ADD COLUMN personality text,
    -- The personality that the model was last told of.
    ADD COLUMN told_personality text;

-- The session that a /new opened.
ALTER TABLE turns ADD COLUMN next_session_id uuid;
