# An agent that appends to one file for each session, in a directory for each project:
# ~/.quill/sessions/--home-bob-dev-app--/2027-01-02T16-54-24_0b5c.jsonl
agents:
  quill:
    root: ~/.quill/sessions
    files: ["{folder}/*_{id}.jsonl"]
    written: appended
    folders: { prefix: "--", replace: ':\', with: "-", suffix: "--" }
    fields:
      session: id
      project: cwd
      title: name
      id: id
      role: message.role
      time: timestamp
      text: ["message.content[].text", message.content]
      paths: ["message.content[].arguments.path"]
      untouched: ["message.content[].thinkingSignature", "message.content[].data"]
