-- The search index. It is filled in batches, away from the turn's path, and before every search.

ALTER TABLE sessions
    -- What postings call the session.
    ADD COLUMN number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    -- For a group: shared by all the sessions of its chat.
    ADD COLUMN chat uuid,
    -- The sessions of one circle may see each other's messages and summaries.
    ADD COLUMN circle text,
    -- How many messages have an ordinal, and how many of those are in the index.
    ADD COLUMN said integer NOT NULL DEFAULT 0,
    ADD COLUMN indexed integer NOT NULL DEFAULT 0,
    -- Changes far less often than said, so that most updates of a session touch no index.
    ADD COLUMN unindexed boolean GENERATED ALWAYS AS (said > indexed) STORED,
    -- The blocks that hold its postings.
    ADD COLUMN blocks integer[] NOT NULL DEFAULT '{}';

-- Counts what people and the bot said, from 0. NULL for tool results and notices.
ALTER TABLE messages ADD COLUMN ordinal integer;

UPDATE messages m SET ordinal = said.ordinal FROM (
    SELECT id, row_number() OVER (PARTITION BY session_id ORDER BY seq, id) - 1 AS ordinal
    FROM messages WHERE role IN ('user', 'assistant') AND text <> ''
) said WHERE m.id = said.id;
UPDATE sessions s SET
    chat = CASE WHEN kind = 'group' THEN id END,
    circle = CASE WHEN kind = 'group' THEN 'group:' || id ELSE coalesce('person:' || person, 'anonymous:' || id) END,
    said = (SELECT count(ordinal) FROM messages WHERE session_id = s.id);
ALTER TABLE sessions ALTER COLUMN circle SET NOT NULL;

CREATE INDEX ON sessions (bot_id, circle);
CREATE INDEX ON sessions (bot_id) WHERE unindexed;
CREATE UNIQUE INDEX ON messages (session_id, ordinal) WHERE ordinal IS NOT NULL;

-- Locking its row orders all changes to one index.
CREATE TABLE search_indexes (
    bot_id    uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    corpus    smallint NOT NULL,
    documents bigint NOT NULL DEFAULT 0,
    words     bigint NOT NULL DEFAULT 0,
    -- All documents ever added, which decides the block of the next.
    added     bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (bot_id, corpus)
);

CREATE TABLE postings (
    bot_id uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    corpus smallint NOT NULL,
    term   text COLLATE "C" NOT NULL,
    block  integer NOT NULL,
    packed bytea NOT NULL,
    PRIMARY KEY (bot_id, corpus, term, block)
);
-- Compressing them at every append would cost more than it saves.
ALTER TABLE postings ALTER COLUMN packed SET STORAGE EXTERNAL;

-- Each file as the index last saw it.
CREATE TABLE indexed_files (
    bot_id   uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    path     text COLLATE "C" NOT NULL,
    number   bigint NOT NULL,
    blob     text NOT NULL,
    passages integer NOT NULL,
    block    integer NOT NULL,
    PRIMARY KEY (bot_id, path)
);
CREATE SEQUENCE file_numbers;
