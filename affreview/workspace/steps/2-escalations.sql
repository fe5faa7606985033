-- Each time a rule has matched new turns of a conversation. What people then do is in the events.
CREATE TABLE rule_matches (
    escalation VARCHAR NOT NULL,
    conversation_key VARCHAR NOT NULL,
    time TIMESTAMP NOT NULL,
    rule VARCHAR NOT NULL,  -- its id; the rest is the rule as it stood then
    name VARCHAR NOT NULL,
    priority VARCHAR NOT NULL,
    owner VARCHAR NOT NULL,
    due TIMESTAMP NOT NULL,
    turn_ids VARCHAR[] NOT NULL
);
