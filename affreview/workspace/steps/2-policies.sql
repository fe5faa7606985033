-- What the team has settled, such as its rubric and rules. An edit adds a version.
CREATE TABLE policies (
    name VARCHAR NOT NULL,
    version INTEGER NOT NULL,
    edited_by VARCHAR NOT NULL,
    edited_at TIMESTAMP NOT NULL,
    value JSON NOT NULL
);
