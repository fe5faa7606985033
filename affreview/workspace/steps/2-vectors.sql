-- Which row of `readings` holds a turn's vector. Rows are only added, so that erasure also finds
-- the readings of a turn as it was before an edit.
CREATE TABLE turn_vectors (
    conversation INTEGER NOT NULL,
    digest BIGINT NOT NULL,
    model VARCHAR NOT NULL,
    input BIGINT NOT NULL,
    sketch0 UBIGINT NOT NULL,
    sketch1 UBIGINT NOT NULL,
    sketch2 UBIGINT NOT NULL,
    sketch3 UBIGINT NOT NULL,
    sketch4 UBIGINT NOT NULL,
    sketch5 UBIGINT NOT NULL,
    sketch6 UBIGINT NOT NULL,
    sketch7 UBIGINT NOT NULL
);

-- Conversations that were scanned before `turn_vectors` existed, until they are in it.
CREATE TABLE unlinked (conversation INTEGER NOT NULL);
INSERT INTO unlinked SELECT DISTINCT conversation FROM scores ORDER BY 1;

-- The order that verdicts have taught. It stands in for the misread rank, and changes no score.
CREATE TABLE learnt_ranks (
    conversation INTEGER NOT NULL,
    digest BIGINT NOT NULL,
    learnt DOUBLE NOT NULL
);

-- How the latest round of learning went. One row at most.
CREATE TABLE learning_outcome (outcome JSON NOT NULL);
