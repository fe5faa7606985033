-- The scores that a Langfuse project holds from this workspace. A row outlives its conversation's
-- erasure, so that the next send can delete the score. The id is a hash.
CREATE TABLE sent_scores (host VARCHAR NOT NULL, project VARCHAR NOT NULL, id VARCHAR NOT NULL);

-- Where each of them was first put, which is needed to replace it.
CREATE TABLE score_traces (
    id VARCHAR NOT NULL,
    conversation_key VARCHAR NOT NULL,
    trace VARCHAR NOT NULL,
    environment VARCHAR NOT NULL,
    time VARCHAR NOT NULL  -- as it was sent
);
