-- In a workspace that came from a pack for a list of turns: those turns, with the notes that came
-- with each. The rest of their conversations is there only as context.
CREATE TABLE listed_turns (
    conversation INTEGER NOT NULL,
    turn_id VARCHAR NOT NULL,
    notes VARCHAR[] NOT NULL
);
