-- Has a row from the first write until the file is closed: the log beside `path` may hold newer
-- work. The path is JSON, and the inode tells a renamed file from a copy.
CREATE TABLE unclosed (path VARCHAR NOT NULL, inode VARCHAR NOT NULL);

-- At most one row: which copy of the workspace this is, and where it was last known to be.
-- A backup keeps the row of the copy that made it.
CREATE TABLE lineage (id VARCHAR NOT NULL, path VARCHAR NOT NULL, inode VARCHAR NOT NULL);
