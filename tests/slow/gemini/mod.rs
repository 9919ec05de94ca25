//! Gemini CLI's directories and replay log, and the transcripts of Cursor and Copilot CLI.

mod chat;
mod copilot;
mod cursor;
mod directories;
mod replay;
