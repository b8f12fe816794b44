-- Titles, retried turns, blocks, a channel's project, and what became of a Dream.

ALTER TABLE sessions ADD COLUMN title text;

-- Its turn was done again, so no model gets it from the next epoch on.
ALTER TABLE messages ADD COLUMN replaced boolean NOT NULL DEFAULT false;

-- The last day's, for doctor. An index on a turn's status would slow every turn's end.
CREATE TABLE failed_turns (
    turn_id uuid PRIMARY KEY REFERENCES turns ON DELETE CASCADE,
    bot_id  uuid NOT NULL,
    time    timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON failed_turns (bot_id, time);

CREATE TABLE blocks (
    id         uuid PRIMARY KEY,
    bot_id     uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    platform   text NOT NULL,
    is_chat    boolean NOT NULL,
    -- The platform's id of the account or the chat.
    subject    text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (bot_id, platform, is_chat, subject)
);

ALTER TABLE channels ADD COLUMN project text, ADD COLUMN chatter_per_minute integer NOT NULL DEFAULT 60;
-- A program may already be feeding a group faster than people write.
UPDATE channels SET chatter_per_minute = 0 WHERE platform = 'webhook';
-- It was chosen with /project, so it does not follow its channel's.
ALTER TABLE chats ADD COLUMN has_own_project boolean NOT NULL DEFAULT false;
CREATE INDEX ON channels (platform, (identity->>'id'));
CREATE INDEX ON deliveries (channel_id, id) WHERE error IS NOT NULL;

ALTER TABLE dreams ADD COLUMN sessions uuid[] NOT NULL DEFAULT '{}', ADD COLUMN reverted_by text;
CREATE INDEX ON dreams (bot_id, commit) WHERE commit IS NOT NULL;
