-- As 050593d wrote it, but for the project's folder. Never edit this.
BEGIN TRANSACTION;
CREATE TABLE rows (line INTEGER PRIMARY KEY, row TEXT, result TEXT);
INSERT INTO "rows" VALUES(1,'54bbb952295d3b01d58436677eedabe2','{"line": 1, "id": 1, "output": "First.", "usage": {"input_tokens": 10, "output_tokens": 5, "cost": null}}');
INSERT INTO "rows" VALUES(3,'5d5040c62967c4e40985c3cea1230517','{"line": 3, "id": 3, "output": "Third.", "usage": {"input_tokens": 10, "output_tokens": 5, "cost": null}}');
COMMIT;
PRAGMA application_id = 0;
PRAGMA user_version = 1;
