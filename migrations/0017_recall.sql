-- Recall, embeddings, and messages that are forgotten or abandoned.

-- Traditional characters now fold to Simplified ones, so the index is made again.
TRUNCATE postings, search_indexes, indexed_files;
UPDATE sessions SET indexed = 0, blocks = '{}' WHERE indexed > 0;
INSERT INTO unindexed_files SELECT bot_id, person, path, 0 FROM files ON CONFLICT DO NOTHING;

-- What the index holds of one circle's messages, or of the files that one audience may read.
CREATE TABLE search_parts (
    bot_id    uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    corpus    smallint NOT NULL,
    part      text COLLATE "C" NOT NULL,
    sources   bigint[] NOT NULL,
    blocks    integer[] NOT NULL,
    documents bigint NOT NULL,
    PRIMARY KEY (bot_id, corpus, part)
);

ALTER TABLE indexed_files
    ADD COLUMN part     text COLLATE "C" NOT NULL,
    -- How many of its passages have been embedded.
    ADD COLUMN embedded integer NOT NULL DEFAULT 0;
CREATE INDEX ON indexed_files (bot_id, part) WHERE part IS NOT NULL;
CREATE UNIQUE INDEX ON indexed_files (number);
CREATE INDEX ON indexed_files (bot_id) WHERE embedded < passages;

ALTER TABLE sessions
    ADD COLUMN embedded   integer NOT NULL DEFAULT 0,
    ADD COLUMN unembedded boolean GENERATED ALWAYS AS (said > embedded) STORED,
    -- Its context holds nothing that was forgotten before this, or before it was created.
    ADD COLUMN cleaned_at timestamptz,
    -- For one that was seeded with a resent history: the turn at which that history ends.
    ADD COLUMN branch_of  uuid;
CREATE INDEX ON sessions (bot_id) WHERE unembedded;
CREATE INDEX ON sessions (branch_of) WHERE branch_of IS NOT NULL;
DROP INDEX sessions_bot_id_circle_idx, sessions_bot_id_idx;
CREATE INDEX ON sessions (bot_id, circle, id) WHERE circle IS NOT NULL;
-- The collation keeps a statement that names it from walking all of a circle's sessions instead.
CREATE INDEX ON sessions (bot_id, circle COLLATE "C") WHERE unindexed;

-- 'forgotten' or 'abandoned'. A turn's goes to the messages that it has yet to store.
ALTER TABLE messages ADD COLUMN hidden text;
CREATE INDEX ON messages (session_id) WHERE hidden = 'forgotten';
ALTER TABLE turns ADD COLUMN hidden text, ADD COLUMN recalled jsonb;
DROP INDEX turns_history_idx;
CREATE INDEX ON turns (history, id) WHERE history IS NOT NULL;

-- When a message of the circle was last forgotten.
ALTER TABLE dream_cursors ADD COLUMN forgot_at timestamptz;
-- How many of its session's messages were covered before it.
ALTER TABLE summaries ADD COLUMN follows integer NOT NULL DEFAULT 0;

-- The one model that all embeddings are of, and the server that is making them.
CREATE TABLE embedding_model (
    is_only     boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    name        text NOT NULL,
    server_id   uuid,
    lease_until timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE embeddings (
    bot_id   uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    corpus   smallint NOT NULL,
    part     text COLLATE "C" NOT NULL,
    -- Rows are added under their index's lock, so they commit in this order.
    id       bigint GENERATED ALWAYS AS IDENTITY,
    source   bigint NOT NULL,
    position integer NOT NULL,
    -- One signed byte for each dimension.
    vector   bytea NOT NULL,
    PRIMARY KEY (source, corpus, position)
);
ALTER TABLE embeddings ALTER COLUMN vector SET STORAGE MAIN;
CREATE INDEX ON embeddings (bot_id, corpus, part, id);
CREATE INDEX ON embeddings (bot_id, corpus, id) WHERE position >= 0;
