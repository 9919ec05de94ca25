//! Resolves `remotes`.

use super::layers::Layers;
use super::protection::resolve_secret_action;
use super::resolver::Resolver;
use crate::manifest::declared::{self, RemoteEncryption, Settings};
use crate::manifest::diagnostic::{KeyPath, ValidationError};
use crate::manifest::{Author, Encryption, Filter, Remote, SecretAction, names, paths, url};

impl Resolver<'_> {
    /// Resolves `include` and `exclude` from `pattern_settings`, and the other keys from `settings`.
    pub(super) fn resolve_remotes(
        &mut self,
        settings: &Layers<Settings>,
        pattern_settings: &Layers<Settings>,
        shared_encryption: Option<&Encryption>,
    ) -> Vec<Remote> {
        let [declared, declared_patterns] = [settings, pattern_settings].map(|settings| {
            settings
                .select_field("remotes", |settings| &settings.remotes)
                .group_by_name(Option::as_ref)
        });
        let mut remotes = Vec::new();
        for (name, (key_path, layers)) in &declared {
            let (_, pattern_layers) = &declared_patterns[name];
            let filter = self.resolve_filter(pattern_layers);
            let (encryption, has_shared_encryption) =
                self.resolve_remote_encryption(layers, shared_encryption);
            let Some(remote) = self.resolve_remote(name, key_path, layers) else { continue };
            let secret_action = resolve_secret_action(settings, encryption.is_some());
            remotes.push(Remote {
                filter,
                encryption,
                has_shared_encryption,
                secret_action,
                ..remote
            });
        }
        // Redaction can change line ids, which the other remotes would have to receive again.
        remotes.sort_by_key(|remote| remote.secret_action == SecretAction::Keep);
        remotes
    }

    fn resolve_filter(&mut self, remote: &Layers<declared::Remote>) -> Filter {
        Filter {
            include: self.parse_include(remote.select_field("include", |remote| &remote.include)),
            exclude: self.parse_exclude(remote.select_field("exclude", |remote| &remote.exclude)),
            ..Filter::default()
        }
    }

    /// Returns the encryption of `remote`, and whether it is `shared_encryption`.
    fn resolve_remote_encryption(
        &mut self,
        remote: &Layers<declared::Remote>,
        shared_encryption: Option<&Encryption>,
    ) -> (Option<Encryption>, bool) {
        let layers = remote.select_field("encryption", |remote| &remote.encryption);
        match layers.get_effective() {
            Some((_, RemoteEncryption::Enabled(false))) => (None, false),
            Some((key_path, RemoteEncryption::Enabled(true))) if shared_encryption.is_none() => {
                let error =
                    ValidationError::new("`encryption: true` needs the top-level `encryption`")
                        .hint("add that key, or write `encryption: { recipients: [...] }` here");
                self.problems.push(error.at_value(&key_path));
                (None, false)
            }
            Some((_, RemoteEncryption::Enabled(true))) | None => {
                (shared_encryption.cloned(), shared_encryption.is_some())
            }
            Some((_, RemoteEncryption::Own(_))) => {
                let own_layers = layers.0.into_iter().filter_map(|(key_path, value)| match value {
                    RemoteEncryption::Own(encryption) => Some((key_path, encryption)),
                    RemoteEncryption::Enabled(_) => None,
                });
                (self.parse_encryption(Layers(own_layers.collect())), false)
            }
        }
    }

    /// Resolves the keys that say how to reach the remote.
    fn resolve_remote(
        &mut self,
        name: &str,
        key_path: &KeyPath,
        remote: &Layers<declared::Remote>,
    ) -> Option<Remote> {
        let env = self.env;
        self.check_entry(key_path, names::check_remote(name));
        let branch = self
            .convert_value(remote.get_value("branch", |remote| &remote.branch), |branch| {
                names::check_branch(branch).map(|()| branch.clone())
            });
        let ssh_command = self.convert_value(
            remote.get_value("ssh_command", |remote| &remote.ssh_command),
            |text| match text.trim() {
                "" => Err(ValidationError::new("the command is empty")
                    .hint("remove the key to use `ssh`")),
                command => Ok(command.to_owned()),
            },
        );
        let token_file = remote.get_value("token_file", |remote| &remote.token_file);
        let token_file =
            self.convert_value(token_file, |path| paths::expand_absolute_path(path, env));
        let author = remote.get_value("author", |remote| &remote.author);
        let author = self.convert_value(author, |text| Author::parse(text));
        let sign = remote.get_value("sign", |remote| &remote.sign).is_some_and(|(_, sign)| *sign);
        let url = remote.get_value("url", |remote| &remote.url).ok_or_else(|| {
            ValidationError::new(format!("the remote `{name}` has no `url`"))
                .hint("add one, such as `url: git@example.com:me/sessions.git`")
        });
        let url = self.check_entry(key_path, url);
        let url = self.convert_value(url, |url| url::resolve_url(url, env))?;
        let public =
            remote.get_value("public", |remote| &remote.public).is_some_and(|(_, public)| *public);
        Some(Remote {
            name: name.to_owned(),
            storage_name: name.to_owned(),
            url,
            branch,
            ssh_command,
            token_file,
            public,
            author,
            sign,
            filter: Filter::default(),
            encryption: None,
            has_shared_encryption: false,
            secret_action: SecretAction::Redact,
        })
    }
}
