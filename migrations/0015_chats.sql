-- Bursts of messages, silence, and what a thread hangs under.

ALTER TABLE channels ADD COLUMN merge_bursts boolean, ADD COLUMN allow_silence boolean;
UPDATE channels SET merge_bursts = platform <> 'webhook', allow_silence = platform <> 'webhook';
ALTER TABLE channels ALTER merge_bursts SET NOT NULL, ALTER allow_silence SET NOT NULL;

-- Names one sender in one chat or thread: on their messages that wait to be taken in, and on their
-- turn that may still take more. That turn is not claimed while any of those messages waits.
ALTER TABLE jobs ADD COLUMN burst uuid;
CREATE INDEX ON jobs (burst) WHERE burst IS NOT NULL;

-- The session that has been shown this thread's topic and first message.
ALTER TABLE chats ADD COLUMN introduced_to uuid;

ALTER TABLE deliveries ADD COLUMN cut_short boolean NOT NULL DEFAULT false;
