-- The exchanges that a part of a request log resends, before the one that it resumes from.
ALTER TABLE copies ADD COLUMN history BIGINT[];
