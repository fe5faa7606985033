-- Random samples for rates. Each covers turns that no earlier one does, so they add up.
CREATE TABLE samples (
    sample INTEGER NOT NULL,
    seed BIGINT NOT NULL,
    drawn_at TIMESTAMP NOT NULL,
    size INTEGER NOT NULL  -- how far down its order it has been drawn
);

-- Every turn that a sample could have drawn, frozen with its score and its place in the order.
CREATE TABLE sample_population (
    sample INTEGER NOT NULL,
    conversation INTEGER NOT NULL,
    turn_id VARCHAR NOT NULL USING COMPRESSION uncompressed,
    stratum INTEGER NOT NULL,
    score FLOAT,
    position INTEGER NOT NULL
);

-- The rows of sample_population that have been drawn, kept apart because they are few.
CREATE TABLE sampled_turns (
    sample INTEGER NOT NULL,
    conversation INTEGER NOT NULL,
    turn_id VARCHAR NOT NULL,
    stratum INTEGER NOT NULL,
    score FLOAT,
    position INTEGER NOT NULL
);
