-- What lets a plain turn be stored in two statements.

-- Grows whenever the session is locked, so an unchanged one shows that nothing else has happened in it.
ALTER TABLE sessions ADD COLUMN revision bigint NOT NULL DEFAULT 0;

-- The check would share-lock one row for all of a bot's turns. Purging removes its jobs itself.
ALTER TABLE jobs DROP CONSTRAINT jobs_bot_id_fkey;
