-- A store as version 1 wrote it. Never edit this: every later release must open it.
CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    root TEXT NOT NULL,
    agent TEXT NOT NULL,
    title TEXT NOT NULL,
    turns INTEGER NOT NULL,
    created REAL NOT NULL,
    updated REAL NOT NULL,
    reference TEXT NOT NULL,
    revision INTEGER NOT NULL,
    state TEXT NOT NULL
);
CREATE INDEX sessions_by_age ON sessions (updated);
CREATE INDEX sessions_by_project ON sessions (root, updated);
CREATE TABLE messages (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    position INTEGER NOT NULL,
    role TEXT NOT NULL,
    content TEXT NOT NULL,
    details TEXT NOT NULL,
    PRIMARY KEY (session, position)
);
CREATE TABLE prompts (id INTEGER PRIMARY KEY, session TEXT NOT NULL, text TEXT NOT NULL);
PRAGMA application_id = 1634886508;
PRAGMA user_version = 1;
INSERT INTO sessions VALUES ('1a2b3c4d5e', '/project', 'support', 'Where is A1?', 1, 1798190000.0, 1798190002.5,
    '/project/agents/support.yaml', 1798190002500000000,
    '{"setup": {"root": "/project", "agent": "support", "reference": "/project/agents/support.yaml", "named": true, "model": "fast", "model_from": "flag", "tools": null, "components": null}, "inputs": {"customer": "Ada"}, "summary": {"text": "Ada asked.", "covers": 1}, "usage": {"input_tokens": 20, "output_tokens": 10}}');
INSERT INTO messages VALUES ('1a2b3c4d5e', 0, 'user', 'Where is A1?', '{}');
INSERT INTO messages VALUES ('1a2b3c4d5e', 1, 'assistant', '', '{"tool_calls": [{"id": "c1", "name": "lookup", "arguments": {"order": "A1"}, "extra": {"s": "x"}}], "provider": "openai"}');
INSERT INTO messages VALUES ('1a2b3c4d5e', 2, 'tool', 'Shipped', '{"call_id": "c1", "tool": "lookup"}');
INSERT INTO messages VALUES ('1a2b3c4d5e', 3, 'assistant', 'It has shipped.', '{"provider": "openai"}');
INSERT INTO prompts VALUES (1, '1a2b3c4d5e', 'Where is A1?');
