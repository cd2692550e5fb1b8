CREATE TABLE jobs (
    number       INTEGER PRIMARY KEY,
    id           TEXT    NOT NULL UNIQUE,
    request_id   TEXT    NOT NULL UNIQUE,
    owner        TEXT,
    tree         TEXT    NOT NULL,
    conversation TEXT    NOT NULL,
    ended        INTEGER NOT NULL,
    tokens       INTEGER NOT NULL,
    record       TEXT    NOT NULL  -- JSON; the columns above repeat what is searched by
) STRICT;
CREATE INDEX jobs_by_owner ON jobs (owner);
CREATE INDEX jobs_by_tree ON jobs (tree);
CREATE INDEX jobs_by_conversation ON jobs (conversation);
CREATE INDEX unfinished_jobs ON jobs (number) WHERE NOT ended;

-- Apart from the jobs, so that listing and updating those never touches a long text.
CREATE TABLE texts (
    job    TEXT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,
    task   TEXT NOT NULL,
    result TEXT
) STRICT;

CREATE TABLE events (
    job   TEXT    NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    seq   INTEGER NOT NULL,
    event TEXT    NOT NULL,  -- JSON
    PRIMARY KEY (job, seq)
) STRICT;

-- Small JSON values: each host session's settings, and what each worker last said of itself.
CREATE TABLE notes (
    kind     TEXT    NOT NULL,
    key      TEXT    NOT NULL,
    value    TEXT    NOT NULL,
    saved_at INTEGER NOT NULL,
    PRIMARY KEY (kind, key)
) STRICT;
