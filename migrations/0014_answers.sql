-- Answers that were cut or stopped, text that a provider refuses, and words said in private.

ALTER TABLE turns
    ADD COLUMN cut_short     boolean NOT NULL DEFAULT false,
    ADD COLUMN partial_reply text;

-- Set only as an epoch opens, so that no epoch's prefix changes.
ALTER TABLE messages ADD COLUMN refused boolean NOT NULL DEFAULT false;

-- The last epoch in which the provider rejected requests for a cause that is not known, and how many.
ALTER TABLE sessions
    ADD COLUMN rejected_epoch integer,
    ADD COLUMN rejections     integer NOT NULL DEFAULT 0;

-- Ids grow with time. What has a smaller id than this was said while memory_scope was personal.
ALTER TABLE bots ADD COLUMN personal_until uuid;

-- No words that the summary tells of have a smaller id.
ALTER TABLE summaries ADD COLUMN since uuid NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000';
