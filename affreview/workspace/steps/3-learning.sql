CREATE TABLE exchange_vectors (
    conversation INTEGER NOT NULL,
    digest BIGINT NOT NULL,
    vector BLOB NOT NULL USING COMPRESSION uncompressed  -- empty where the model failed on the turn
);

-- The misread score as the team's verdicts have moved it. No rate, flag or rule reads it.
CREATE TABLE learnt_scores (
    conversation INTEGER NOT NULL,
    digest BIGINT NOT NULL,
    learnt DOUBLE NOT NULL,
    queued BOOLEAN,  -- false pushes a flag out of the queue; null is neither flagged nor queued
    alike BIGINT[]   -- of a queued turn: the digests of the misreads that it is like
);

DROP TABLE learnt_ranks;
DELETE FROM learning_outcome;
