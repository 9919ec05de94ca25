-- docs/catalog.md describes the tables that users may query.
CREATE TABLE sessions (
    key INTEGER PRIMARY KEY AUTOINCREMENT, agent TEXT, family INTEGER, id TEXT, memory INTEGER,
    project TEXT, title TEXT, machine TEXT, last_activity INTEGER, fork INTEGER, excluded INTEGER,
    last_activity_nanoseconds INTEGER, fork_id TEXT, closed INTEGER,
    UNIQUE (agent, family, id)
);
CREATE INDEX sessions_by_id ON sessions (id COLLATE NOCASE);
CREATE INDEX sessions_by_activity ON sessions (last_activity);
CREATE INDEX memories ON sessions (agent, family) WHERE memory;

-- The fork ids that resolve to a session, except those that are the id of a session.
CREATE TABLE aliases (
    id TEXT COLLATE NOCASE, session INTEGER REFERENCES sessions ON DELETE CASCADE,
    PRIMARY KEY (session, id)
) WITHOUT ROWID;
CREATE INDEX aliases_by_id ON aliases (id);

CREATE TABLE threads (
    key INTEGER PRIMARY KEY AUTOINCREMENT, session INTEGER, agent TEXT, family INTEGER, file TEXT,
    lineage TEXT, bookmark TEXT, unknown_records INTEGER DEFAULT 0
);
CREATE INDEX threads_by_family ON threads (agent, family);

CREATE TABLE activity (
    thread INTEGER REFERENCES threads ON DELETE CASCADE, session INTEGER, hour INTEGER,
    machine TEXT, model TEXT, prompts INTEGER, tool_calls INTEGER,
    input_tokens INTEGER, cached_tokens INTEGER, output_tokens INTEGER,
    PRIMARY KEY (thread, hour, machine, model)
) WITHOUT ROWID;

CREATE TABLE prompts (
    thread INTEGER REFERENCES threads ON DELETE CASCADE, session INTEGER, time INTEGER,
    machine TEXT, anchor INTEGER, text TEXT
);
CREATE INDEX prompts_by_thread ON prompts (thread);
CREATE INDEX prompts_by_time ON prompts (time, session);

CREATE TABLE files (
    thread INTEGER REFERENCES threads ON DELETE CASCADE, session INTEGER, path TEXT,
    name TEXT COLLATE NOCASE, first_written INTEGER, last_written INTEGER, PRIMARY KEY (thread, path)
) WITHOUT ROWID;
CREATE INDEX files_by_name ON files (name);

CREATE TABLE branches (
    thread INTEGER REFERENCES threads ON DELETE CASCADE, session INTEGER, name TEXT,
    PRIMARY KEY (thread, name)
) WITHOUT ROWID;

CREATE TABLE commits (
    thread INTEGER REFERENCES threads ON DELETE CASCADE, session INTEGER, hash TEXT, made INTEGER,
    PRIMARY KEY (thread, hash, made)
) WITHOUT ROWID;

-- The segments in which the rules found no secret.
CREATE TABLE clean_segments (
    agent TEXT, family INTEGER, segment BLOB, PRIMARY KEY (agent, family, segment)
) WITHOUT ROWID;

-- The session groups that repeat a secret in a context where no rule matches it.
CREATE TABLE repeats (agent TEXT, family INTEGER, PRIMARY KEY (agent, family)) WITHOUT ROWID;

-- The session groups whose titles are NULL until they have been scanned for secrets.
CREATE TABLE pending_titles (agent TEXT, family INTEGER, PRIMARY KEY (agent, family)) WITHOUT ROWID;

-- The session groups whose full-text index entries are out of date.
CREATE TABLE stale (agent TEXT, family INTEGER, PRIMARY KEY (agent, family)) WITHOUT ROWID;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
