CREATE TABLE tenants (
    name      TEXT PRIMARY KEY,
    epoch     INTEGER NOT NULL DEFAULT 0,
    feed_end  INTEGER NOT NULL DEFAULT 0,  -- its feed ends here, unless that has a later row
    posts     INTEGER NOT NULL DEFAULT 0,
    served_at INTEGER NOT NULL DEFAULT 0,  -- place in the rotation: the lowest goes next
    due_ms    INTEGER  -- none of its sessions is due earlier. Triggers lower it, and a claim raises it
) WITHOUT ROWID;
CREATE INDEX tenants_due ON tenants (due_ms) WHERE due_ms IS NOT NULL;

CREATE TABLE actors (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, so it is also the incarnation
    tenant        TEXT NOT NULL,
    kind          TEXT NOT NULL,
    name          TEXT NOT NULL,
    agent         TEXT NOT NULL,
    busy          INTEGER NOT NULL DEFAULT 0,
    scratch       INTEGER NOT NULL DEFAULT 0,
    pending       INTEGER NOT NULL DEFAULT 0,
    pending_bytes INTEGER NOT NULL DEFAULT 0,
    last_seq      INTEGER NOT NULL DEFAULT 0,
    last_position INTEGER NOT NULL DEFAULT 0,
    commit_epoch  INTEGER,
    commit_number INTEGER,
    created_ms    INTEGER NOT NULL,
    updated_ms    INTEGER NOT NULL,
    state         BLOB,
    labels        TEXT NOT NULL DEFAULT '{}',
    recent_ms     INTEGER NOT NULL DEFAULT 0,
    owner         TEXT AS (nullif(json_extract(labels, '$.owner'), '')),
    UNIQUE (tenant, kind, name)
);
CREATE INDEX sessions_recent ON actors (tenant, recent_ms, name, agent, scratch) WHERE kind = 'session';
CREATE INDEX sessions_owned ON actors (tenant, owner, recent_ms, name) WHERE kind = 'session' AND owner NOT NULL;
CREATE INDEX sessions_asking ON actors (tenant, json_extract(labels, '$.approval'), recent_ms, name)
    WHERE kind = 'session' AND json_extract(labels, '$.approval') <> '';
CREATE INDEX sessions_cut_short ON actors (tenant, json_extract(labels, '$.status'), recent_ms, name)
    WHERE kind = 'session' AND json_extract(labels, '$.status') <> 'completed';

-- Only actors that are leased or will be due have a row. For a leased one, due_ms is the lease's
-- expiry, so one index finds both new work and the work of a dead node.
CREATE TABLE schedule (
    actor  INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    due_ms INTEGER NOT NULL,
    epoch  INTEGER,
    chore  INTEGER NOT NULL,
    slot   INTEGER NOT NULL DEFAULT 0,
    urgent INTEGER NOT NULL DEFAULT 0,  -- not leased, and has control mail
    deadline_ms INTEGER
);
CREATE INDEX schedule_due ON schedule (tenant, due_ms) WHERE NOT chore;
CREATE INDEX schedule_chores ON schedule (due_ms) WHERE chore;
CREATE INDEX schedule_deadlines ON schedule (deadline_ms) WHERE deadline_ms IS NOT NULL;
CREATE INDEX schedule_leases ON schedule (tenant, epoch) WHERE epoch IS NOT NULL;
CREATE INDEX schedule_urgent ON schedule (due_ms) WHERE urgent;
CREATE TRIGGER schedule_added AFTER INSERT ON schedule WHEN NOT new.chore BEGIN
    UPDATE tenants SET due_ms = new.due_ms
    WHERE name = new.tenant AND (due_ms IS NULL OR due_ms > new.due_ms); END;
CREATE TRIGGER schedule_advanced AFTER UPDATE OF due_ms ON schedule
    WHEN new.due_ms < old.due_ms AND NOT new.chore BEGIN
    UPDATE tenants SET due_ms = new.due_ms WHERE name = new.tenant AND due_ms > new.due_ms; END;

CREATE TABLE mail (
    actor    INTEGER NOT NULL,
    position INTEGER NOT NULL,
    id       TEXT,
    control  INTEGER NOT NULL,
    payload  BLOB NOT NULL,
    PRIMARY KEY (actor, position)
) WITHOUT ROWID;

CREATE TABLE receipts (
    actor   INTEGER NOT NULL,
    id      TEXT NOT NULL,
    receipt BLOB NOT NULL,
    PRIMARY KEY (actor, id)
);

CREATE TABLE log (
    actor INTEGER NOT NULL,
    seq   INTEGER NOT NULL,
    entry BLOB NOT NULL,
    PRIMARY KEY (actor, seq)
);

CREATE TABLE records (
    actor INTEGER NOT NULL,
    name  TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (actor, name)
);

-- References, so that erasing an actor erases its words from the feed too.
CREATE TABLE feed (
    tenant   TEXT NOT NULL,
    position INTEGER NOT NULL,
    at_ms    INTEGER NOT NULL,
    actor    INTEGER NOT NULL,
    seq      INTEGER NOT NULL,
    PRIMARY KEY (tenant, position)
) WITHOUT ROWID;

CREATE TABLE counts (
    tenant TEXT NOT NULL,
    day    INTEGER NOT NULL,
    name   TEXT NOT NULL,
    count  INTEGER NOT NULL,
    PRIMARY KEY (tenant, day, name)
) WITHOUT ROWID;

CREATE TABLE shares (
    tenant  TEXT NOT NULL,
    day     INTEGER NOT NULL,
    account TEXT NOT NULL,
    name    TEXT NOT NULL,
    count   INTEGER NOT NULL,
    PRIMARY KEY (tenant, day, account, name)
) WITHOUT ROWID;

-- The times of accounts' rate-limited posts in the last minute.
CREATE TABLE account_posts (
    tenant  TEXT NOT NULL,
    account TEXT NOT NULL,
    number  INTEGER NOT NULL,
    at_ms   INTEGER NOT NULL,
    PRIMARY KEY (tenant, account, number)
);
CREATE INDEX account_posts_age ON account_posts (at_ms);

-- The times of a tenant's latest rate-limited posts, numbered by tenants.posts.
CREATE TABLE recent_posts (
    tenant TEXT NOT NULL,
    number INTEGER NOT NULL,
    at_ms  INTEGER NOT NULL,
    PRIMARY KEY (tenant, number)
) WITHOUT ROWID;

CREATE TABLE documents (
    tenant     TEXT NOT NULL,
    collection TEXT NOT NULL,
    name       TEXT NOT NULL,
    version    INTEGER NOT NULL,
    value      BLOB NOT NULL,
    PRIMARY KEY (tenant, collection, name)
);
-- So that a collection's revision, which is polled, reads none of its rows.
CREATE INDEX document_versions ON documents (tenant, collection, version);

-- Apart from the mail, so that reading a mailbox does not read these.
CREATE TABLE bodies (
    actor    INTEGER NOT NULL,
    position INTEGER NOT NULL,
    size     INTEGER NOT NULL,  -- of the object, if body is a reference
    body     BLOB NOT NULL,
    PRIMARY KEY (actor, position)
);

CREATE TABLE object_folders (
    actor INTEGER PRIMARY KEY,
    name  TEXT NOT NULL
);

CREATE TABLE garbage (
    tenant TEXT NOT NULL,
    name   TEXT NOT NULL,
    due_ms INTEGER NOT NULL,
    PRIMARY KEY (tenant, name)
) WITHOUT ROWID;

-- Actors that are gone, but whose rows in other tables are still to be deleted.
CREATE TABLE erased (actor INTEGER PRIMARY KEY, tenant TEXT NOT NULL);
