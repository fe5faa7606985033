-- The review packs that this workspace has given out.
CREATE TABLE packs (
    pack UUID NOT NULL,
    reviewer VARCHAR NOT NULL,
    written_at TIMESTAMP NOT NULL,
    masked BOOLEAN NOT NULL,
    codebook_version INTEGER NOT NULL,
    rubric_version INTEGER NOT NULL,
    scales JSON NOT NULL,  -- how many scores each rubric question had
    aliases JSON NOT NULL  -- of its conversations; they are random, so they may outlast an erasure
);

-- What ties a conversation in a pack to the stored one. It holds ids and offsets, and no words.
CREATE TABLE assigned (
    pack UUID NOT NULL,
    conversation_key VARCHAR NOT NULL,
    turn_ids VARCHAR[] NOT NULL,
    anchors JSON NOT NULL
);

CREATE TABLE pack_returns (
    pack UUID NOT NULL,
    origin UUID NOT NULL,  -- the colleague's workspace
    written_at TIMESTAMP NOT NULL,
    tags JSON NOT NULL     -- that the colleague added to the codebook
);

-- Chain ends that give way to a later one, from their reviewer's other workspace. Each merge
-- works these out afresh from `events`, which spares every query from doing so.
CREATE TABLE outranked (event UUID NOT NULL, conversation_key VARCHAR NOT NULL);
