-- Models added at run time, an application's own tools, keys for its users, usage and events.

CREATE TABLE model_configs (
    id           uuid PRIMARY KEY,
    name         text COLLATE "C" NOT NULL UNIQUE,
    -- NULL is every bot.
    bots         uuid[],
    is_default   boolean NOT NULL,
    -- A key that is limited to bots added it, and so may change it.
    is_delegated boolean NOT NULL,
    -- All its settings, encrypted with the secret key, and the part of them that is no secret.
    sealed       text NOT NULL,
    shown        text NOT NULL,
    created_at   timestamptz NOT NULL
);

-- One row. Every request reads it, and so finds out if its server's copy of the models is old.
CREATE TABLE model_changes (only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row), version bigint NOT NULL);
INSERT INTO model_changes (version) VALUES (0);

ALTER TABLE api_keys ADD COLUMN person text, ADD COLUMN expires_at timestamptz;

-- JSON from outside is text, because jsonb holds no NUL and rewrites numbers.
ALTER TABLE bots ADD COLUMN metadata text;
ALTER TABLE people ADD COLUMN metadata text;
ALTER TABLE sessions ADD COLUMN metadata text, ADD COLUMN tools text;
ALTER TABLE turns ADD COLUMN model text, ADD COLUMN options text, ADD COLUMN tool_calls text;

-- Unlike usage_days, it outlives its bot. An unknown model or person is ''.
CREATE TABLE usage_details (
    bot_id        uuid NOT NULL,
    day           date NOT NULL,
    model         text COLLATE "C" NOT NULL,
    person        text COLLATE "C" NOT NULL,
    shard         integer NOT NULL,
    calls         bigint NOT NULL,
    input_tokens  bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    PRIMARY KEY (bot_id, day, model, person, shard)
);
INSERT INTO usage_details SELECT bot_id, day, '', '', shard, calls, input_tokens, cached_tokens, output_tokens FROM usage_days;

ALTER TABLE purged_bots ADD COLUMN slug text;
CREATE INDEX ON purged_bots (bot_id);

-- Transactions commit out of order, so an event gets its place in the feed only once it is
-- visible: it is then moved from new_events to events.
CREATE TABLE new_events (
    arrival bigint GENERATED ALWAYS AS IDENTITY,
    type    text NOT NULL,
    time    timestamptz NOT NULL DEFAULT now(),
    bot_id  uuid NOT NULL,
    -- The key that opened its session, if that key may see it.
    key_id  uuid,
    subject jsonb NOT NULL DEFAULT '{}'
);

CREATE TABLE events (
    -- From 1, without gaps.
    position bigint PRIMARY KEY,
    type     text NOT NULL,
    time     timestamptz NOT NULL,
    bot_id   uuid NOT NULL,
    key_id   uuid,
    subject  jsonb NOT NULL
);

-- One row, which whoever moves events locks.
CREATE TABLE event_feed (only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row), last bigint NOT NULL, pruned bigint NOT NULL);
INSERT INTO event_feed (last, pruned) VALUES (0, 0);

-- Triggers, so that no way of making a change can leave out its event.

CREATE FUNCTION bot_event() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO new_events (type, bot_id) VALUES (CASE
        WHEN TG_OP = 'INSERT' THEN 'bot.created'
        WHEN TG_OP = 'DELETE' THEN 'bot.purged'
        WHEN OLD.deleted_at IS NULL AND NEW.deleted_at IS NOT NULL THEN 'bot.deleted'
        ELSE 'bot.updated' END, coalesce(NEW.id, OLD.id));
    RETURN NULL;
END $$;
CREATE TRIGGER event AFTER INSERT OR DELETE OR UPDATE OF slug, name, model, limits, settings, metadata, deleted_at ON bots
    FOR EACH ROW EXECUTE FUNCTION bot_event();

CREATE FUNCTION session_event() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO new_events (type, bot_id, key_id, subject)
    SELECT TG_ARGV[0], id, coalesce(NEW.key_id, OLD.key_id), jsonb_build_object('session_id', coalesce(NEW.id, OLD.id))
    FROM bots WHERE id = coalesce(NEW.bot_id, OLD.bot_id);
    RETURN NULL;
END $$;
CREATE TRIGGER created AFTER INSERT ON sessions FOR EACH ROW EXECUTE FUNCTION session_event('session.created');
CREATE TRIGGER deleted AFTER DELETE ON sessions FOR EACH ROW EXECUTE FUNCTION session_event('session.deleted');

CREATE FUNCTION turn_event() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO new_events (type, bot_id, key_id, subject)
    SELECT TG_ARGV[0], bot_id, key_id, jsonb_build_object('session_id', id, 'turn_id', NEW.id, 'status', NEW.status)
    FROM sessions WHERE id = NEW.session_id;
    RETURN NULL;
END $$;
CREATE TRIGGER finished AFTER UPDATE OF finished_at ON turns FOR EACH ROW
    WHEN (OLD.finished_at IS NULL AND NEW.finished_at IS NOT NULL) EXECUTE FUNCTION turn_event('turn.finished');
CREATE TRIGGER waiting AFTER UPDATE OF tool_calls ON turns FOR EACH ROW
    WHEN (OLD.tool_calls IS NULL AND NEW.tool_calls IS NOT NULL) EXECUTE FUNCTION turn_event('turn.awaiting_tools');

CREATE FUNCTION commit_events() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO new_events (type, bot_id, subject)
    SELECT 'commit.created', bot_id, jsonb_build_object('commit', id, 'session_id', cause->'session_id', 'turn_id', cause->'turn_id')
    FROM added ORDER BY seq;
    RETURN NULL;
END $$;
CREATE TRIGGER created AFTER INSERT ON commits REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION commit_events();

CREATE FUNCTION outcome_event() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO new_events (type, bot_id, subject)
    VALUES (TG_ARGV[0], NEW.bot_id, jsonb_build_object(TG_ARGV[1], NEW.id, 'status', NEW.status, 'commit', NEW.commit));
    RETURN NULL;
END $$;
CREATE TRIGGER created AFTER INSERT ON proposals FOR EACH ROW EXECUTE FUNCTION outcome_event('proposal.created', 'proposal_id');
CREATE TRIGGER decided AFTER UPDATE OF status ON proposals FOR EACH ROW EXECUTE FUNCTION outcome_event('proposal.decided', 'proposal_id');
CREATE TRIGGER finished AFTER INSERT ON dreams FOR EACH ROW EXECUTE FUNCTION outcome_event('dream.finished', 'dream_id');
