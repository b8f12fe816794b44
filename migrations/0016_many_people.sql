-- What lets one person's work read only the shared files and that person's, and shared snapshots.

-- The server fills these three in for the files that are here already, since they follow from
-- Unicode rules that Postgres does not have.
ALTER TABLE files
    -- The folded name of the folder in private/, or '' for a file outside it.
    ADD COLUMN person text COLLATE "C" NOT NULL DEFAULT '',
    -- Listings go by rank, then path.
    ADD COLUMN rank   smallint DEFAULT 3,
    -- Its name may call for a warning.
    ADD COLUMN is_odd boolean NOT NULL DEFAULT false,
    DROP CONSTRAINT files_pkey,
    ADD PRIMARY KEY (bot_id, person, path);
-- As in 0013, the conditions keep other statements from walking these.
CREATE INDEX ON files (bot_id, rank, path) WHERE rank IS NOT NULL;
CREATE INDEX ON files (bot_id) WHERE is_odd;
CREATE INDEX ON files (bot_id) WHERE warning IS NOT NULL;

-- '' is also on all earlier rows, which every session therefore looks at.
ALTER TABLE commit_paths ADD COLUMN person text COLLATE "C" DEFAULT '';
CREATE INDEX ON commit_paths (bot_id, person, seq) WHERE person IS NOT NULL;

-- The last head that changed a file outside private/.
ALTER TABLE bots ADD COLUMN shared_head text NOT NULL DEFAULT '';

-- Set if data is a delta against this tree.
ALTER TABLE git_objects ADD COLUMN base text COLLATE "C";
DROP INDEX git_objects_bot_id_version_id_idx;
CREATE INDEX ON git_objects (bot_id, version, id) WHERE version IS NOT NULL;

-- The files that have changed since the search index saw them.
CREATE TABLE unindexed_files (
    bot_id  uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    person  text COLLATE "C" NOT NULL,
    path    text COLLATE "C" NOT NULL,
    -- The bot's version at the last change.
    version bigint NOT NULL,
    PRIMARY KEY (bot_id, person, path)
);
INSERT INTO unindexed_files
SELECT bot_id, '', path, 0 FROM files f FULL JOIN indexed_files i USING (bot_id, path)
WHERE f.blob IS DISTINCT FROM i.blob;

-- Each distinct snapshot of a bot, less the commit that it was made from. It goes with its last epoch.
CREATE TABLE snapshots (
    bot_id  uuid NOT NULL REFERENCES bots ON DELETE CASCADE,
    -- Of the bot's id and the content.
    digest  text COLLATE "C" PRIMARY KEY,
    content text NOT NULL
);
CREATE INDEX ON snapshots (bot_id);

-- An epoch has either its own snapshot, as earlier ones do, or these two.
ALTER TABLE epochs
    ALTER snapshot DROP NOT NULL,
    ADD COLUMN digest text COLLATE "C",
    ADD COLUMN commit text;
CREATE INDEX ON epochs (digest) WHERE digest IS NOT NULL;
