//! Generates the JSON Schema, and validates the structure of a manifest against it.

use jsonschema::error::ValidationErrorKind;
use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::Deserialize;
use serde_json::Value;

use super::declared::Manifest;
use super::diagnostic::{KeyPath, Problem, ValidationError};

/// The result of [`build_schema`], compiled at build time. Compiling it at run time takes 10% of
/// the duration of an idle run. A test checks that the schema file is up to date.
#[jsonschema::validator(
    path = "schemas/chronicle.schema.json",
    methods = { validate = false, evaluate = false }
)]
struct PublishedSchema;

/// Returns the JSON Schema of the manifest.
pub fn build_schema() -> Value {
    // Editors support draft 7 best. With inlined subschemas, an error refers to the single invalid
    // value.
    SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(unwrap_description))
        .into_generator()
        .into_root_schema_for::<Manifest>()
        .to_value()
}

/// Joins the lines of a description, because the line breaks of a doc comment would appear in an
/// editor's tooltip.
fn unwrap_description(schema: &mut Schema) {
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// Deserializes the parts of `document` that match the schema, and returns a problem for each other
/// part.
pub fn check_document(mut document: Value) -> (Manifest, Vec<Problem>) {
    if document.is_null() {
        return Default::default();
    }
    let mut problems = list_problems(&document);
    for problem in &problems {
        remove_value(&mut document, &problem.key_path.0);
    }
    let manifest = Manifest::deserialize(&document).unwrap_or_else(|cause| {
        if problems.is_empty() {
            problems.push(ValidationError::new(cause).at_value(&KeyPath::default()));
        }
        Manifest::default()
    });
    (manifest, problems)
}

fn list_problems(document: &Value) -> Vec<Problem> {
    if PublishedSchema::is_valid(document) {
        return Vec::new();
    }
    let schema = build_schema();
    PublishedSchema::iter_errors(document)
        .flat_map(|error| explain_violation(&error, &schema))
        .collect()
}

fn explain_violation(error: &jsonschema::ValidationError, schema: &Value) -> Vec<Problem> {
    let key_path =
        KeyPath(error.instance_path().iter().map(|segment| segment.to_string()).collect());
    let subschema = error
        .schema_path()
        .as_str()
        .rsplit_once('/')
        .and_then(|(pointer, _)| schema.pointer(pointer));
    let subschema = subschema.unwrap_or(schema);
    let value = error.instance().as_ref();

    let validation_error = match error.kind() {
        ValidationErrorKind::AdditionalProperties { unexpected } => {
            let create_key_problem = |key: &String| {
                let validation_error = ValidationError::new(format!("unknown key `{key}`"));
                validation_error.suggest(key, &list_keys(subschema)).at_key(&key_path.join(key))
            };
            return unexpected.iter().map(create_key_problem).collect();
        }
        ValidationErrorKind::Enum { options } => {
            let options =
                options.as_array().into_iter().flatten().filter(|option| !option.is_null());
            let choices: Vec<String> = options.map(format_value).collect();
            let choices: Vec<&str> = choices.iter().map(String::as_str).collect();
            ValidationError::new(format!("`{key_path}` cannot be {value}"))
                .suggest(&format_value(value), &choices)
        }
        ValidationErrorKind::Type { .. } => create_type_error(&key_path, value, subschema),
        _ => ValidationError::new(format!("`{key_path}` is out of range")).hint(error),
    };
    vec![validation_error.at_value(&key_path)]
}

fn create_type_error(key_path: &KeyPath, value: &Value, subschema: &Value) -> ValidationError {
    // Optional values list their type first, then null.
    let expected = subschema["type"].get(0).unwrap_or(&subschema["type"]).as_str();
    let (expected, hint) = match (expected, value) {
        (Some("object"), _) => {
            ("a mapping", format!("write it like `{}`", format_example(subschema)))
        }
        (Some("array"), _) => ("a list", "put it in brackets, as in `[\"one\", \"two\"]`".into()),
        (Some("boolean"), _) => ("true or false", "write it without quotes".into()),
        (Some("integer"), _) => ("a whole number", "write only digits, without quotes".into()),
        (_, Value::Null) => ("text", "give it a value; a lone `~` needs quotes".into()),
        (_, Value::Array(_) | Value::Object(_)) => ("text", "write one value, in quotes".into()),
        _ => match subschema["examples"].get(0) {
            Some(example) => ("text", format!("write it like `{}`", format_value(example))),
            None => ("text", "put quotes around it".into()),
        },
    };
    let subject =
        if key_path.0.is_empty() { "the manifest".into() } else { format!("`{key_path}`") };
    ValidationError::new(format!("{subject} must be {expected}")).hint(hint)
}

/// Returns an abbreviated example of the mapping that `subschema` describes.
fn format_example(subschema: &Value) -> String {
    match (list_keys(subschema).first(), &subschema["additionalProperties"]) {
        (Some(key), _) => format!("{{ {key}: ... }}"),
        (None, entry @ Value::Object(_)) => format!("{{ NAME: {} }}", format_example(entry)),
        (None, _) => "...".to_owned(),
    }
}

fn list_keys(subschema: &Value) -> Vec<&str> {
    subschema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect()
}

fn format_value(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Removes the value at `path`. A list is removed entirely, because removing one item would change
/// the indexes of the others.
fn remove_value(document: &mut Value, path: &[String]) {
    let (Value::Object(entries), [key, rest @ ..]) = (document, path) else { return };
    match entries.get_mut(key) {
        Some(inner @ Value::Object(_)) if !rest.is_empty() => remove_value(inner, rest),
        _ => {
            entries.remove(key);
        }
    }
}
