-- The exchanges that a part of a request log resends, before the one that it resumes from.
ALTER TABLE copies ADD COLUMN history BIGINT[];

-- Each time that words in a turn gave way to others. `digest` is the turn's until then.
CREATE TABLE rewordings (
    conversation_key VARCHAR NOT NULL,
    turn_id VARCHAR NOT NULL,
    digest BIGINT,
    time TIMESTAMP NOT NULL
);

INSERT INTO rewordings
SELECT c.key, t.id, NULL, min(i.time)
FROM (FROM messages WHERE revision > 0 AND role IN ('user', 'assistant', 'agent')) m
JOIN conversations c USING (conversation)
JOIN turns t USING (conversation, turn)
JOIN copies k ON k.conversation = m.conversation AND list_contains(k.serials, m.serial)
JOIN sightings s ON s.conversation = k.conversation AND s.copy = k.copy
JOIN imports i USING (import)
GROUP BY c.key, t.id, m.id;

-- The imports that 0.1.0 made. Reading one of their files again corrects what was stored from it,
-- once: `corrected` has the places, in the import's list, of the files for which that is done.
CREATE TABLE outdated_imports AS
SELECT import, []::INTEGER[] AS corrected FROM imports;
DELETE FROM read_files;

-- Conversations that 0.1.0 put together from several copies, until they have been checked for
-- being several people's.
CREATE TABLE unchecked_merges AS
SELECT conversation FROM copies GROUP BY conversation
HAVING count(DISTINCT metadata::JSON->>'user_id') > 1
    OR max(len(serials)) < len(list_distinct(flatten(list(serials))));
