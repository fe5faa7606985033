-- The screener's vector for each sentence of a reading, as `inference/sentences.py` packs them.
-- The rest of a long reply is read later, if at all, and gets a second row.
CREATE TABLE sentence_vectors (
    input BIGINT NOT NULL,  -- as in `readings`
    model VARCHAR NOT NULL,
    side VARCHAR NOT NULL,
    complete BOOLEAN NOT NULL,  -- these sentences reach the end of the text
    sentences BLOB NOT NULL USING COMPRESSION uncompressed
);

-- A row for each detector and turn. The detectors themselves are a policy.
CREATE TABLE detections (
    detector VARCHAR NOT NULL,
    conversation INTEGER NOT NULL,
    digest BIGINT NOT NULL,
    score FLOAT NOT NULL,
    fired BOOLEAN NOT NULL,
    sentence INTEGER  -- where the best matching sentence starts, in the text of its side
);

-- A hash of all that each detector's rows of `detections` were computed from.
CREATE TABLE detector_runs (detector VARCHAR NOT NULL, basis VARCHAR NOT NULL);

-- A reviewer's yes or no to a match. Rows are only added, and the latest for a turn stands.
CREATE TABLE detector_answers (
    detector VARCHAR NOT NULL,
    side VARCHAR NOT NULL,
    conversation_key VARCHAR NOT NULL,
    turn_id VARCHAR NOT NULL,
    is_match BOOLEAN,  -- null takes the answer back
    had_fired BOOLEAN,  -- before it was answered; null if the detector had not been shown on it
    reviewer VARCHAR NOT NULL,
    time TIMESTAMP NOT NULL
);

-- A judge's answers to detectors' questions.
CREATE TABLE detector_judgements (
    question VARCHAR NOT NULL,  -- a hash of its words and its side
    conversation INTEGER NOT NULL,
    digest BIGINT NOT NULL,
    probability DOUBLE NOT NULL
);
