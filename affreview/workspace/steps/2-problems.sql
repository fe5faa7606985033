-- Named groups of findings. In both tables an edit adds a row, and the highest version stands.
CREATE TABLE problems (
    problem INTEGER NOT NULL,
    version INTEGER NOT NULL,
    edited_by VARCHAR NOT NULL,
    edited_at TIMESTAMP NOT NULL,
    name VARCHAR NOT NULL,
    owner VARCHAR NOT NULL,
    ticket VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    fixed_in VARCHAR NOT NULL,
    fixed_at TIMESTAMP
);

CREATE TABLE problem_findings (
    finding VARCHAR NOT NULL,
    conversation_key VARCHAR NOT NULL,
    version INTEGER NOT NULL,
    problem INTEGER  -- null takes it out of its problem
);
