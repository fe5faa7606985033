-- The key to pseudonyms and to the marks below. It is filled as the file is opened.
CREATE TABLE secret (secret BLOB NOT NULL);

-- Conversations that went with an import or a restore. Their notes, readings and backups may
-- remain, so erasure must still find them. A mark is a keyed hash; times are Unix microseconds.
CREATE TABLE removed (
    conversation_key VARCHAR NOT NULL,
    identity BIGINT NOT NULL,
    occurrence INTEGER NOT NULL,
    source_mark BIGINT,
    id_mark BIGINT,
    user_mark BIGINT,
    began BIGINT,
    ended BIGINT,
    imported BIGINT,
    lines BIGINT[] NOT NULL,   -- a mark for each spoken message
    said BIGINT[] NOT NULL,    -- those that are the user's
    telling BIGINT[] NOT NULL  -- those of the user's that no stranger is likely to say
);

-- What later imports must keep out.
CREATE TABLE erased AS SELECT conversation_key AS key, * EXCLUDE (conversation_key) FROM removed;

-- Nothing may come in that began before this time: from one user, or with no mark from anyone.
CREATE TABLE cutoffs (user_mark BIGINT, time BIGINT NOT NULL);

-- Events that the trail names, and that an erasure or a restore has taken out.
CREATE TABLE retired_events (event UUID NOT NULL);

CREATE TABLE backups (path VARCHAR NOT NULL, time TIMESTAMP NOT NULL);  -- the path is JSON
