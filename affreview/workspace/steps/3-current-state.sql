-- An undo repeats an earlier event and names it here, so that the earlier one stands again as it was.
ALTER TABLE events ADD COLUMN restores UUID;

-- The two tables below are derived from `events` by `workspace/state.py`, which fills them when
-- the workspace is opened.
DROP TABLE outranked;

-- Each reviewer's last word on each subject.
CREATE TABLE current_events (
    event UUID NOT NULL,
    conversation_key VARCHAR NOT NULL,
    is_verdict BOOLEAN NOT NULL,  -- it is the verdict or adjudication that counts for its turn
    is_latest BOOLEAN NOT NULL    -- it is the correction, risk assessment or ruling that counts
);

-- What adjudication has done to findings. Each conversation with an adjudication has one row.
CREATE TABLE adjudicated_findings (
    conversation_key VARCHAR NOT NULL,
    basis VARCHAR,  -- a hash of the turns and tag merges that the result depends on
    findings STRUCT(
        id VARCHAR, event UUID, tag VARCHAR, severity INTEGER, bulk BOOLEAN, outcome VARCHAR,
        kept INTEGER[]  -- the turns that still have the tag; -1 is the whole conversation
    )[] NOT NULL
);
