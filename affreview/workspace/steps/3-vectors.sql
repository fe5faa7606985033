-- Vectors do not shrink, and trying to compress them is a quarter of a backup's time.
CREATE TABLE new_readings (
    input BIGINT NOT NULL,
    model VARCHAR NOT NULL,
    outputs BLOB NOT NULL,
    vector BLOB NOT NULL USING COMPRESSION uncompressed
);
INSERT INTO new_readings FROM readings;
DROP TABLE readings;
ALTER TABLE new_readings RENAME TO readings;
