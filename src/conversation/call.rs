//! A tool call, and the files that it accesses.

use serde::Serialize;
use serde_json::Value;

/// The names of the tool arguments that contain a file path.
const FILE_KEYS: [&str; 6] =
    ["file_path", "filePath", "path", "notebook_path", "absolute_path", "target_file"];
/// The prefixes of the lines in an `apply_patch` input that contain a file path.
const PATCH_FILE_PREFIXES: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

/// A tool call.
#[derive(Clone, Debug, Serialize)]
pub struct Call {
    /// The id that the call's result refers to. It is empty if the agent records no id.
    pub id: String,
    /// The name of the tool.
    pub name: String,
    /// The arguments of the call.
    pub input: Value,
    /// The file paths in `input`.
    pub files: Vec<String>,
}

impl Call {
    /// Creates a call, and extracts the file paths from `input`.
    pub fn new(id: &str, name: &str, input: Value) -> Self {
        let argument_files = FILE_KEYS.iter().filter_map(|key| input[key].as_str());
        let patches =
            collect_strings(&input).into_iter().filter(|text| text.contains("*** Begin Patch"));
        let patched_files = patches.flat_map(str::lines).filter_map(|line| {
            PATCH_FILE_PREFIXES.iter().find_map(|prefix| line.strip_prefix(prefix))
        });
        let files = argument_files.chain(patched_files).map(str::to_owned).collect();
        Self { id: id.to_owned(), name: name.to_owned(), input, files }
    }

    /// Returns whether the tool's name indicates that the call modifies `files`.
    pub fn modifies_files(&self) -> bool {
        let name = self.name.to_lowercase();
        ["write", "edit", "patch", "replace", "create", "delete"]
            .iter()
            .any(|verb| name.contains(verb))
    }

    /// Returns the tool's name and each string argument, on separate lines.
    pub fn to_text(&self) -> String {
        [vec![&*self.name], collect_strings(&self.input)].concat().join("\n")
    }

    /// Returns a one-line summary: the first file, else the command, else the first string
    /// argument.
    pub fn get_subject(&self) -> String {
        let command =
            [&self.input["command"], &self.input["cmd"]].map(collect_strings).concat().join(" ");
        let file = self.files.first().map(String::as_str);
        let subject = file.or((!command.is_empty()).then_some(&command));
        let subject = subject.or(collect_strings(&self.input).first().copied()).unwrap_or_default();
        subject.lines().next().unwrap_or_default().to_owned()
    }

    /// Returns the name and the text of each argument. The name is empty if `input` is not an
    /// object.
    pub fn list_arguments(&self) -> Vec<(&str, String)> {
        let format_value =
            |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match &self.input {
            Value::Object(arguments) => {
                arguments.iter().map(|(name, value)| (&**name, format_value(value))).collect()
            }
            Value::Null => Vec::new(),
            other => vec![("", format_value(other))],
        }
    }

    /// Formats the arguments as `name: value` lines.
    pub fn format_arguments(&self) -> String {
        let format_line = |(name, value): (&str, String)| match name {
            "" => value,
            _ => format!("{name}:{}{value}", if value.contains('\n') { '\n' } else { ' ' }),
        };
        Vec::from_iter(self.list_arguments().into_iter().map(format_line)).join("\n")
    }
}

fn collect_strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(collect_strings).collect(),
        Value::Object(members) => members.values().flat_map(collect_strings).collect(),
        _ => Vec::new(),
    }
}
