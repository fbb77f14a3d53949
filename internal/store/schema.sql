-- Times are Unix milliseconds by the server's clock, and a record is the JSON of a store.Record.
CREATE TABLE latest (
  hostname TEXT PRIMARY KEY,
  received INTEGER NOT NULL,
  since    INTEGER NOT NULL,
  changes  INTEGER NOT NULL, -- the number of the node's newest entry in history
  gist     TEXT NOT NULL,
  uptime_s INTEGER NOT NULL,
  record   TEXT NOT NULL
) STRICT;

CREATE TABLE history (
  hostname TEXT NOT NULL,
  number   INTEGER NOT NULL,
  received INTEGER NOT NULL,
  record   TEXT NOT NULL,
  PRIMARY KEY (hostname, number)
) STRICT;

PRAGMA application_id = 0x72746472; -- "rtdr"
PRAGMA user_version = 1;
