CREATE TABLE workspace (id UUID NOT NULL, format INTEGER NOT NULL, last_import INTEGER NOT NULL);
INSERT INTO workspace VALUES (uuid(), 0, 0);

CREATE TABLE conversations (
    conversation INTEGER NOT NULL,
    key VARCHAR NOT NULL,
    identity BIGINT NOT NULL,  -- shared by conversations with the same id, or the same opening
    occurrence INTEGER NOT NULL,
    trail BIGINT,              -- that of its last message
    began INTEGER,             -- its starting minute, where it has a trail
    source VARCHAR NOT NULL,
    source_id VARCHAR,
    metadata JSON NOT NULL,
    imported_at TIMESTAMP NOT NULL
);

CREATE TABLE messages (
    conversation INTEGER NOT NULL,
    position INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    id VARCHAR NOT NULL USING COMPRESSION uncompressed,  -- trying to shrink a hash is slow
    serial INTEGER NOT NULL,    -- in order of arrival, within the conversation
    revision INTEGER NOT NULL,  -- revisions of one message share a position
    superseded BOOLEAN NOT NULL,
    trail BIGINT,               -- a hash of the conversation up to here, if that has no id
    role VARCHAR NOT NULL,
    text VARCHAR NOT NULL,
    time TIMESTAMP,
    source_id VARCHAR,
    metadata JSON
);

CREATE TABLE turns (
    conversation INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    -- The id of the message that opened it when it was first seen.
    id VARCHAR NOT NULL USING COMPRESSION uncompressed,
    digest BIGINT NOT NULL,  -- a hash of its messages' ids
    time TIMESTAMP,
    preview VARCHAR NOT NULL
);

CREATE TABLE imports (
    import INTEGER NOT NULL,
    time TIMESTAMP NOT NULL,
    source VARCHAR NOT NULL,
    files VARCHAR NOT NULL,  -- JSON, as is the summary; a file's name need not be valid Unicode
    summary VARCHAR NOT NULL
);

CREATE TABLE read_files (
    import INTEGER NOT NULL,
    stamp BIGINT NOT NULL,
    layout VARCHAR,
    mapping VARCHAR,
    date_order VARCHAR,
    conversations INTEGER NOT NULL
);

-- Each different form in which a log has held a conversation. A message stays while a copy has it.
CREATE TABLE copies (
    conversation INTEGER NOT NULL,
    copy BIGINT NOT NULL,
    serials INTEGER[] NOT NULL,
    metadata VARCHAR NOT NULL,
    ends BIGINT[],  -- these two tie together the parts of a request log that names no session
    resumes BIGINT
);

-- A copy stays while an import has seen it.
CREATE TABLE sightings (
    import INTEGER NOT NULL,
    conversation INTEGER NOT NULL,
    copy BIGINT NOT NULL
);

-- Removed copies of conversations that have review work.
CREATE TABLE set_aside (
    identity BIGINT NOT NULL,
    occurrence INTEGER NOT NULL,
    copy BIGINT NOT NULL,
    message_ids VARCHAR[] NOT NULL
);

CREATE TABLE readings (
    input BIGINT NOT NULL,
    model VARCHAR NOT NULL,
    outputs BLOB NOT NULL,
    vector BLOB NOT NULL
);

CREATE TABLE scores (
    conversation INTEGER NOT NULL,
    digest BIGINT NOT NULL,  -- of the turn as it was scanned; a turn that has changed has no score
    scanner VARCHAR NOT NULL,  -- empty once something that the score rests on has changed
    status VARCHAR NOT NULL,
    mixed DOUBLE,
    misread DOUBLE,
    risk DOUBLE,
    stress INTEGER,
    distress DOUBLE,
    stake DOUBLE,
    flags VARCHAR[] NOT NULL,
    feelings VARCHAR[] NOT NULL,
    emotions MAP(VARCHAR, DOUBLE),
    reasons JSON NOT NULL,
    phrases JSON NOT NULL,
    asked_about_safety BOOLEAN,
    gave_resource BOOLEAN,
    hopelessness_unexplored BOOLEAN
);

CREATE TABLE stock_sentences (sentence VARCHAR NOT NULL);

CREATE TABLE judges (
    judge VARCHAR NOT NULL,  -- a hash of the model and the questions
    name VARCHAR NOT NULL,
    passed_check BOOLEAN NOT NULL,
    check_said VARCHAR NOT NULL,
    trusted BOOLEAN NOT NULL,
    because VARCHAR NOT NULL,
    ever_trusted BOOLEAN NOT NULL,
    used_at TIMESTAMP NOT NULL
);

CREATE TABLE judgements (
    judge VARCHAR NOT NULL,
    conversation INTEGER NOT NULL,
    digest BIGINT NOT NULL,
    picked VARCHAR NOT NULL,
    failed BOOLEAN NOT NULL,
    windowed BOOLEAN NOT NULL,
    screener_misread DOUBLE,
    mixed DOUBLE,
    misread DOUBLE,
    risk DOUBLE,
    tags JSON NOT NULL
);

CREATE TABLE events (
    id UUID NOT NULL,
    supersedes UUID,
    origin UUID NOT NULL,
    reviewer VARCHAR NOT NULL,
    time TIMESTAMP NOT NULL,
    codebook_version INTEGER NOT NULL,
    flags_visible BOOLEAN,
    kind VARCHAR NOT NULL,
    subject VARCHAR NOT NULL,
    conversation_key VARCHAR NOT NULL,
    body JSON  -- null takes the subject back
);

-- Notes and quotes stand apart from the events, so that they can be erased.
CREATE TABLE event_words (event UUID NOT NULL, words JSON NOT NULL);

CREATE TABLE tags (
    version INTEGER NOT NULL,
    edited_by VARCHAR,
    edited_at TIMESTAMP NOT NULL,
    position INTEGER NOT NULL,
    id VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    tag_group VARCHAR NOT NULL,
    test VARCHAR NOT NULL,
    example VARCHAR NOT NULL,
    fix VARCHAR NOT NULL,
    severity INTEGER NOT NULL,
    digit INTEGER,
    retired BOOLEAN NOT NULL,
    merged_into VARCHAR
);

CREATE TABLE bookmarks (reviewer VARCHAR NOT NULL, name VARCHAR NOT NULL, value JSON NOT NULL);
