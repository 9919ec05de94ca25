//! The values of one setting in the shared section and in the overrides that apply.

use std::collections::BTreeMap;

use crate::manifest::diagnostic::KeyPath;

/// One declared value of a setting, with its key path.
pub(super) type Layer<'a, T> = (KeyPath, &'a T);

/// The declared values of one setting, in ascending precedence: the shared value is first.
pub(super) struct Layers<'a, T>(pub Vec<Layer<'a, T>>);

impl<'a, T> Layers<'a, T> {
    /// Returns the layers of the nested setting `key`, which `get_field` reads from each value.
    pub fn select_field<U>(
        &self,
        key: &str,
        get_field: impl Fn(&'a T) -> &'a Option<U>,
    ) -> Layers<'a, U> {
        let select_layer = |(key_path, value): &Layer<'a, T>| {
            get_field(value).as_ref().map(|nested| (key_path.join(key), nested))
        };
        Layers(self.0.iter().filter_map(select_layer).collect())
    }

    /// Returns the layer with the highest precedence.
    pub fn get_effective(&self) -> Option<Layer<'a, T>> {
        self.0.last().cloned()
    }

    /// Returns the layer with the highest precedence that declares the nested setting `key`.
    pub fn get_value<U>(
        &self,
        key: &str,
        get_field: impl Fn(&'a T) -> &'a Option<U>,
    ) -> Option<Layer<'a, U>> {
        self.select_field(key, get_field).get_effective()
    }
}

impl<'a, T> Layers<'a, BTreeMap<String, T>> {
    /// Returns the last key path and the layers of each name in the mapping.
    pub fn group_by_name<U>(
        &self,
        get_entry: fn(&T) -> Option<&U>,
    ) -> BTreeMap<&'a str, (KeyPath, Layers<'a, U>)> {
        let mut layers_by_name = BTreeMap::new();
        for (key_path, entries) in &self.0 {
            for (name, value) in *entries {
                let (last_key_path, layers) = layers_by_name
                    .entry(name.as_str())
                    .or_insert((KeyPath::default(), Layers(Vec::new())));
                *last_key_path = key_path.join(name);
                if let Some(entry) = get_entry(value) {
                    layers.0.push((last_key_path.clone(), entry));
                }
            }
        }
        layers_by_name
    }
}
