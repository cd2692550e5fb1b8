-- What a conversation began with, under its first job. It holds for every later turn and attempt.
CREATE TABLE openings (
    job          TEXT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,
    instructions TEXT,  -- The persona's body
    history      TEXT   -- JSON: the transcript that a fork inherited
) STRICT;
