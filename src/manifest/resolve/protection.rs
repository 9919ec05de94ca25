//! Resolves `exclude`, `include`, `secrets` and `encryption`.

use super::layers::Layers;
use super::resolver::Resolver;
use crate::manifest::declared::{self, Settings};
use crate::manifest::diagnostic::ValidationError;
use crate::manifest::exclude_pattern::Pattern;
use crate::manifest::{
    Encryption, Exclude, Include, Recipient, SecretAction, SecretsConfig, TextPattern, paths,
};

impl Resolver<'_> {
    pub(super) fn resolve_exclude(&mut self, settings: &Layers<Settings>) -> Exclude {
        self.parse_exclude(settings.select_field("exclude", |settings| &settings.exclude))
    }

    pub(super) fn parse_exclude(&mut self, lists: Layers<Vec<String>>) -> Exclude {
        let env = self.env;
        let lists = lists.0.into_iter();
        Exclude::new(
            lists.map(|list| self.convert_items(list, |text| Pattern::parse(text, env))).collect(),
        )
    }

    /// Returns the intersection of `lists`, or `None` if there are no lists.
    pub(super) fn parse_include(&mut self, lists: Layers<Vec<String>>) -> Option<Include> {
        let env = self.env;
        let mut parsed_lists = Vec::new();
        for (key_path, list) in lists.0 {
            if !list.is_empty() && list.iter().all(|text| text.trim_start().starts_with('!')) {
                let error = ValidationError::new("a list of only `!` patterns matches no project")
                    .hint("start the list with `\"**\"` to match all other projects");
                self.problems.push(error.at_key(&key_path));
            }
            let parse = |text: &str| Include::parse_pattern(text, env);
            parsed_lists.push(self.convert_items((key_path, list), parse));
        }
        (!parsed_lists.is_empty()).then(|| Include::new(parsed_lists))
    }

    /// Resolves `secrets.patterns` from `pattern_settings`, and the other keys from `settings`.
    pub(super) fn resolve_secrets(
        &mut self,
        settings: &Layers<Settings>,
        pattern_settings: &Layers<Settings>,
        is_encrypted: bool,
    ) -> SecretsConfig {
        let secrets = settings.select_field("secrets", |settings| &settings.secrets);
        let pattern_lists = pattern_settings
            .select_field("secrets", |settings| &settings.secrets)
            .select_field("patterns", |secrets| &secrets.patterns);
        let allow_lists = secrets.select_field("allow", |secrets| &secrets.allow);
        let patterns = self.parse_text_patterns(pattern_lists);
        let allow = self.parse_text_patterns(allow_lists);
        SecretsConfig { action: resolve_secret_action(settings, is_encrypted), patterns, allow }
    }

    fn parse_text_patterns(&mut self, lists: Layers<Vec<String>>) -> Vec<TextPattern> {
        lists.0.into_iter().flat_map(|list| self.convert_items(list, TextPattern::parse)).collect()
    }

    pub(super) fn resolve_encryption(&mut self, settings: &Layers<Settings>) -> Option<Encryption> {
        self.parse_encryption(settings.select_field("encryption", |settings| &settings.encryption))
    }

    pub(super) fn parse_encryption(
        &mut self,
        encryption: Layers<declared::Encryption>,
    ) -> Option<Encryption> {
        let env = self.env;
        let (key_path, _) = encryption.get_effective()?;
        let identity = self.convert_value(
            encryption.get_value("identity", |encryption| &encryption.identity),
            |path| paths::expand_absolute_path(path, env),
        );
        // Treating an empty list as no encryption would publish plaintext that the user intended to
        // encrypt.
        let recipients = encryption
            .get_value("recipients", |encryption| &encryption.recipients)
            .filter(|(_, list)| !list.is_empty());
        let create_missing_error = || {
            ValidationError::new("`encryption` has no `recipients`")
                .hint("list the public key of each machine")
        };
        let recipients =
            self.check_entry(&key_path, recipients.ok_or_else(create_missing_error))?;
        let identity = identity.unwrap_or_else(|| env.home().join(".ssh/id_ed25519"));
        let list_path = recipients.0.clone();
        let recipients = self.convert_items(recipients, Recipient::parse);
        if Recipient::are_mixed(&recipients) {
            let error = ValidationError::new("`recipients` mixes post-quantum and classic keys")
                .hint("age cannot encrypt for both, so list only `age1pq1…` keys, or none of them");
            self.problems.push(error.at_key(&list_path));
        }
        Some(Encryption { recipients, identity })
    }
}

pub(super) fn resolve_secret_action(
    settings: &Layers<Settings>,
    is_encrypted: bool,
) -> SecretAction {
    let secrets = settings.select_field("secrets", |settings| &settings.secrets);
    let declared = secrets.get_value("action", |secrets| &secrets.action);
    declared.map_or(SecretAction::get_default(is_encrypted), |(_, action)| *action)
}
