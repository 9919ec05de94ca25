#!/usr/bin/env python3
"""A mock of OpenCode's `export` and `import`, with the columns that chronicle queries.

Like the real import it only inserts rows, and binds the session to the working directory. Each call is
logged to ~/calls, and fails while ~/broken exists.
"""

import json
import os
import sqlite3
import sys

verb, subject = sys.argv[1:]
home = os.environ["HOME"]
with open(f"{home}/calls", "a") as calls:
    print(verb, os.environ["CHRONICLE_NO_HOOKS"], file=calls)
if os.path.exists(f"{home}/broken"):
    sys.exit("Error: out of order")

os.makedirs(f"{home}/.local/share/opencode", exist_ok=True)
db = sqlite3.connect(os.environ["OPENCODE_DB"])
db.executescript("""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS session (id PRIMARY KEY, title, directory, time_updated, data);
CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, time_updated, data);
CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, data);
CREATE TABLE IF NOT EXISTS credential (value);
""")

if verb == "import":
    with open(subject) as file:
        export = json.load(file)
    info = export["info"]
    session = info["id"]
    assert session.startswith("ses")
    db.execute(
        "INSERT INTO session VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET directory = excluded.directory",
        (session, info["title"], os.getcwd(), info["time"]["updated"], json.dumps(info)),
    )
    for message in export["messages"]:
        message_info = message["info"]
        db.execute(
            "INSERT OR IGNORE INTO message VALUES (?, ?, ?, unixepoch() * 1000, ?)",
            (message_info["id"], session, message_info["time"]["created"], json.dumps(message_info)),
        )
        for part in message["parts"]:
            db.execute(
                "INSERT OR IGNORE INTO part VALUES (?, ?, ?)", (part["id"], message_info["id"], json.dumps(part))
            )
    db.commit()
else:
    title, directory, data = db.execute("SELECT title, directory, data FROM session WHERE id = ?", [subject]).fetchone()
    messages = []
    for id, message_info in db.execute(
        "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id", [subject]
    ):
        parts = db.execute("SELECT data FROM part WHERE message_id = ? ORDER BY id", [id])
        messages.append({"info": json.loads(message_info), "parts": [json.loads(part) for (part,) in parts]})
    info = json.loads(data) | {"title": title, "directory": directory}
    print(json.dumps({"info": info, "messages": messages}, indent=2))
db.close()
