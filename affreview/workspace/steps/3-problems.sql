ALTER TABLE problems ADD COLUMN description VARCHAR DEFAULT '';
ALTER TABLE problems ADD COLUMN fix VARCHAR DEFAULT '';
ALTER TABLE problems ADD COLUMN fixed_on DATE;  -- when the fix went live, if that was given

-- Later turns that may show a problem again. A row stays once its turn has been read, since the
-- problem's status rests on it.
CREATE TABLE likely_recurrences (
    problem INTEGER NOT NULL,
    conversation INTEGER NOT NULL,
    turn_id VARCHAR NOT NULL,
    rank INTEGER NOT NULL,      -- 1 is the problem's likeliest
    detected BOOLEAN NOT NULL,  -- by the problem's detector, and not only similar to its findings
    tag VARCHAR NOT NULL,       -- the problem's commonest, which the reviewer is asked to give
    version VARCHAR,            -- of the bot
    queued_at TIMESTAMP NOT NULL
);

-- A hash of what `likely_recurrences` was last worked out from. One row at most.
CREATE TABLE recurrence_basis (basis VARCHAR NOT NULL);
