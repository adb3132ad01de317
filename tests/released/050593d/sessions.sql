-- As 050593d wrote it, but for the project's folder. Never edit this.
BEGIN TRANSACTION;
CREATE TABLE messages (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        position INTEGER NOT NULL,
        role TEXT NOT NULL,
        content TEXT NOT NULL,
        details TEXT NOT NULL,
        PRIMARY KEY (session, position)
    );
INSERT INTO "messages" VALUES('42edadb91d',0,'user','Where is order 7?','{}');
INSERT INTO "messages" VALUES('42edadb91d',1,'assistant','','{"tool_calls": [{"id": "call_27", "name": "load_skill", "arguments": {"name": "sums"}}]}');
INSERT INTO "messages" VALUES('42edadb91d',2,'tool','<skill_content name="sums">
# Skill: sums

Run `python /project/skills/sums/scripts/add.py $ARGUMENTS`. See references/rounding.md.

Base directory: /project/skills/sums
Relative paths in this skill start at its base directory.
To read a file below, call `load_skill` with its relative `path`.
<skill_files>
<file>/project/skills/sums/references/rounding.md</file>
<file>/project/skills/sums/scripts/add.py</file>
</skill_files>
</skill_content>','{"call_id": "call_27", "tool": "load_skill", "skill": "sums"}');
INSERT INTO "messages" VALUES('42edadb91d',3,'assistant','','{"tool_calls": [{"id": "call_28", "name": "lookup", "arguments": {"order": 7}}, {"id": "call_29", "name": "lookup", "arguments": {"order": 9}}]}');
INSERT INTO "messages" VALUES('42edadb91d',4,'tool','Late.','{"call_id": "call_28", "tool": "lookup"}');
INSERT INTO "messages" VALUES('42edadb91d',5,'tool','The tool failed: KeyError: 9','{"call_id": "call_29", "tool": "lookup", "is_error": true}');
INSERT INTO "messages" VALUES('42edadb91d',6,'assistant','Order 7 is late.','{}');
INSERT INTO "messages" VALUES('42edadb91d',7,'user','What is @dot.png','{"images": [{"media_type": "image/png", "base64": "iVBORw0KGgowMDAwMDAwMA=="}]}');
INSERT INTO "messages" VALUES('42edadb91d',8,'assistant','A dot.','{}');
CREATE TABLE prompts (id INTEGER PRIMARY KEY, session TEXT NOT NULL, text TEXT NOT NULL);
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
INSERT INTO "sessions" VALUES('42edadb91d','/project','clerk','Where is order 7?',2,1.79821225174180531498e+09,1.79821225190648436545e+09,'/project/agents/clerk.yaml',1798212251906491881,'{"setup": {"root": "/project", "agent": "clerk", "reference": "/project/agents/clerk.yaml", "named": true, "model": "openai/scripted", "model_from": "default", "tools": null, "components": null}, "inputs": {}, "summary": null, "usage": {"input_tokens": 40, "output_tokens": 20}}');
CREATE INDEX sessions_by_age ON sessions (updated);
CREATE INDEX sessions_by_project ON sessions (root, updated);
COMMIT;
PRAGMA application_id = 1634886508;
PRAGMA user_version = 1;
