-- Chat platforms: channels, who may talk on them, what came in and what goes out. And usage by day.

CREATE TABLE channels (
    id              uuid PRIMARY KEY,
    bot_id          uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    platform        text NOT NULL,
    access          text NOT NULL,
    answer_all      boolean NOT NULL,
    rate_per_minute integer NOT NULL,
    -- The whole config, encrypted with the secret key, and the part of it that is no secret.
    sealed          text NOT NULL,
    config          jsonb NOT NULL,
    -- NULL until the platform has said who the bot is.
    identity        jsonb,
    -- The webhook address with which it last connected.
    connected_url   text,
    error           text,
    poll_cursor     bigint,
    created_at      timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON channels (bot_id, id);

-- The messages of the last days, so that a redelivery is recognised.
CREATE TABLE received_messages (
    channel_id uuid NOT NULL REFERENCES channels ON DELETE CASCADE,
    key        text NOT NULL,
    time       timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (channel_id, key)
);
CREATE INDEX ON received_messages (time);

CREATE TABLE chats (
    channel_id uuid NOT NULL REFERENCES channels ON DELETE CASCADE,
    is_group   boolean NOT NULL,
    chat       text NOT NULL,
    -- Empty outside a thread.
    thread     text NOT NULL,
    session_id uuid NOT NULL REFERENCES sessions ON DELETE CASCADE,
    PRIMARY KEY (channel_id, is_group, chat, thread)
);
CREATE INDEX ON chats (session_id);

CREATE TABLE pairings (
    id         uuid PRIMARY KEY,
    bot_id     uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    channel_id uuid NOT NULL REFERENCES channels ON DELETE CASCADE,
    code       text NOT NULL,
    kind       text NOT NULL,
    -- The platform's id of the account or the group.
    subject    text NOT NULL,
    name       text,
    status     text NOT NULL,
    asked_at   timestamptz NOT NULL DEFAULT now(),
    UNIQUE (bot_id, code),
    UNIQUE (channel_id, kind, subject)
);

CREATE TABLE sender_rates (
    channel_id uuid NOT NULL REFERENCES channels ON DELETE CASCADE,
    sender     text NOT NULL,
    since      timestamptz NOT NULL DEFAULT now(),
    messages   integer NOT NULL DEFAULT 1,
    PRIMARY KEY (channel_id, sender)
);

CREATE TABLE deliveries (
    id         uuid PRIMARY KEY,
    bot_id     uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    channel_id uuid NOT NULL REFERENCES channels ON DELETE CASCADE,
    session_id uuid REFERENCES sessions ON DELETE CASCADE,
    turn_id    uuid,
    chat       text NOT NULL,
    -- Encrypted, because Discord's holds a token.
    address    text NOT NULL,
    text       text NOT NULL,
    status     text NOT NULL DEFAULT 'pending',
    sent_parts integer NOT NULL DEFAULT 0,
    attempts   integer NOT NULL DEFAULT 0,
    error      text,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON deliveries (bot_id, id);
CREATE INDEX ON deliveries (session_id);
CREATE INDEX ON deliveries (channel_id);

ALTER TABLE sessions ADD COLUMN platform text, ADD COLUMN platform_hint text;
ALTER TABLE turns ADD COLUMN reply_to jsonb;
-- Said in a group, but not to the bot. It waits in the inbox for the next turn. What that turn
-- cannot carry gets a negative seq, which keeps it searchable and out of the transcript.
ALTER TABLE messages ADD COLUMN chatter boolean NOT NULL DEFAULT false;

CREATE TABLE usage_days (
    bot_id        uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    -- In the bot's time zone.
    day           date NOT NULL,
    -- A day has several rows, so that the turns of one bot do not wait for each other's commits.
    shard         integer NOT NULL,
    calls         bigint NOT NULL,
    input_tokens  bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    PRIMARY KEY (bot_id, day, shard)
);
