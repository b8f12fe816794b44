-- Answers that were cut, stopped or refused.

ALTER TABLE turns
    ADD COLUMN cut_short     boolean NOT NULL DEFAULT false,
    ADD COLUMN partial_reply text;
