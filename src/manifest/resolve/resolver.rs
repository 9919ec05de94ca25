//! Converts declared values and collects their validation errors.

use super::layers::Layer;
use crate::manifest::Environment;
use crate::manifest::diagnostic::{KeyPath, Problem, ValidationError};

/// The state of one resolution. Each section of the manifest adds its methods in its own module.
pub(super) struct Resolver<'a> {
    pub env: &'a Environment,
    pub problems: Vec<Problem>,
}

impl<'a> Resolver<'a> {
    pub fn new(env: &'a Environment) -> Self {
        Self { env, problems: Vec::new() }
    }

    /// Applies `convert` to the `declared` value, if any, and records an error at that value.
    pub fn convert_value<T, U>(
        &mut self,
        declared: Option<(KeyPath, T)>,
        convert: impl FnOnce(T) -> Result<U, ValidationError>,
    ) -> Option<U> {
        let (key_path, value) = declared?;
        match convert(value) {
            Ok(converted) => Some(converted),
            Err(error) => {
                self.problems.push(error.at_value(&key_path));
                None
            }
        }
    }

    /// Applies `convert` to each item of `list`, and records an error for each invalid item.
    pub fn convert_items<T>(
        &mut self,
        (key_path, list): Layer<Vec<String>>,
        convert: impl Fn(&str) -> Result<T, ValidationError>,
    ) -> Vec<T> {
        let mut converted = Vec::new();
        for (index, text) in list.iter().enumerate() {
            let item = (key_path.join(index), text.as_str());
            converted.extend(self.convert_value(Some(item), &convert));
        }
        converted
    }

    /// Returns the value in `result`, or records its error at the last key of `key_path`.
    pub fn check_entry<T>(
        &mut self,
        key_path: &KeyPath,
        result: Result<T, ValidationError>,
    ) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.problems.push(error.at_key(key_path));
                None
            }
        }
    }
}
