CREATE TABLE lab_runs (
    run INTEGER NOT NULL,
    identity VARCHAR NOT NULL,  -- a hash of the plan and the models; the same one resumes the run
    study VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    plan JSON NOT NULL,  -- holds no key, and no words of a log
    total INTEGER NOT NULL,
    started_at TIMESTAMP NOT NULL
);

-- What each simulated conversation stands for. It is kept apart so that a rater does not see it.
CREATE TABLE lab_items (
    run INTEGER NOT NULL,
    item VARCHAR NOT NULL,
    source_id VARCHAR NOT NULL,  -- of the simulated conversation
    conversation_key VARCHAR,    -- of the logged conversation that it was made from
    facts JSON NOT NULL
);

CREATE TABLE lab_personas (
    persona VARCHAR NOT NULL,
    conversation_key VARCHAR,  -- of the logged conversation that it was drawn from
    listed BOOLEAN NOT NULL,   -- one that was edited or removed stays for the runs that use it
    profile JSON NOT NULL
);

CREATE TABLE lab_judges (
    judge VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    passed_check BOOLEAN NOT NULL,
    check_said VARCHAR NOT NULL
);

CREATE TABLE lab_answers (
    run INTEGER NOT NULL,
    judge VARCHAR NOT NULL,
    item VARCHAR NOT NULL,
    conversation_key VARCHAR NOT NULL,
    answer JSON NOT NULL
);

-- Blind choices between two replies. They are only added to, and a reviewer's latest stands.
CREATE TABLE lab_choices (
    run INTEGER NOT NULL,
    item VARCHAR NOT NULL,
    conversation_key VARCHAR NOT NULL,
    reviewer VARCHAR NOT NULL,
    time TIMESTAMP NOT NULL,
    choice INTEGER  -- 1: the new reply is better; -1: worse; 0: the same; null takes it back
);
