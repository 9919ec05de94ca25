//! The user's git configuration and proxy variables apply to remotes.

use crate::remotes::pair::configure_remote;
use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::machine::Machine;
use crate::support::pair::Pair;
use crate::support::programs::write_script;

/// Configures `core.sshCommand` with a script that runs the server's command on this machine, and
/// returns the lines for `.gitconfig`.
fn create_ssh_setting(machine: &Machine) -> String {
    let body = "for command; do :; done\nexec sh -c \"git ${command#git-}\"";
    write_script(&machine.resolve_path("transport"), body);
    format!("[core]\nsshCommand = {}\n", machine.format_path("transport"))
}

#[test]
fn applies_url_alias_and_ssh_command_from_included_file() {
    let pair = Pair::create_unsynced(Claude);
    let alias =
        format!("[url \"nas.invalid:{}/\"]\ninsteadOf = my:\n", pair.test_env.root().display());
    pair.laptop.write(".config/git/config", "[include]\npath = ~/included");
    pair.laptop.write("included", alias + &create_ssh_setting(&pair.laptop));
    configure_remote(&pair.laptop, "my:remote.git", "");
    pair.sync_laptop_to_desktop();
    pair.copy.assert_copy_of(&pair.original);
}

#[test]
fn does_not_push_to_another_repository_than_it_fetches() {
    let pair = Pair::create_synced(Claude);
    let other = pair.test_env.get_named_remote("other");
    other.create();
    let (other_path, path) = (other.path.display(), pair.test_env.get_remote().path);
    pair.laptop
        .write(".gitconfig", format!("[url \"{other_path}\"]\npushInsteadOf = {}", path.display()));
    pair.original.append_user_message("second");
    assert_contains(&pair.laptop.run_json(&["run"], 75).to_string(), "pushInsteadOf");
    assert_eq!(other.get_tip(), None);
}

mod over_https {
    use super::*;
    use crate::remotes::http_backend::{AnonymousAccess, HttpBackend, Requirement, TOKEN};
    use crate::remotes::over_https::{TOKEN_FILE, configure_credential_helper, start_server};
    use crate::remotes::proxy::start_proxy;
    use crate::support::assert_not_contains;

    #[test]
    fn pushes_to_the_push_url_and_still_checks_visibility() {
        let (pair, server) = start_server();
        let rewrite = format!(
            "[url \"nas.invalid:{}/\"]\npushInsteadOf = {}\n",
            pair.test_env.root().display(),
            server.format_url("")
        );
        configure_remote(&pair.laptop, &server.format_url("remote.git"), "");
        pair.laptop.write(".gitconfig", rewrite + &create_ssh_setting(&pair.laptop));
        server.set_anonymous_access(AnonymousAccess::Allowed);
        pair.assert_refused(&["the repository is public"]);

        configure_remote(&pair.laptop, &server.format_url("remote.git"), "public: true");
        pair.laptop.sync();
        assert!(pair.test_env.get_remote().contains_text("hello"));
        assert!(server.take_requests().iter().all(|(method, _)| method == "GET"));
    }

    #[test]
    fn checks_visibility_of_a_rewritten_url_and_hides_its_password() {
        let (pair, server) = start_server();
        let base = server.format_url("").replace("://", &format!("://me:{TOKEN}@"));
        pair.laptop.write(".gitconfig", format!("[url \"{base}\"]\ninsteadOf = /srv/alias/"));
        configure_remote(&pair.laptop, "/srv/alias/misspelt.git", "");
        assert_not_contains(&pair.assert_refused(&["404", "insteadOf"]), TOKEN);

        configure_remote(&pair.laptop, "/srv/alias/remote.git", "");
        server.set_anonymous_access(AnonymousAccess::Allowed);
        pair.assert_refused(&["the repository is public"]);
        server.set_anonymous_access(AnonymousAccess::Denied);
        pair.laptop.sync();
        assert!(pair.test_env.get_remote().contains_text("hello"));
    }

    #[test]
    fn keeps_the_url_that_the_token_file_is_for() {
        let (pair, server) = start_server();
        let other = start_proxy(server.port.number);
        let (port, url) = (other.number, server.format_url(""));
        pair.laptop
            .write(".gitconfig", format!("[url \"https://127.0.0.1:{port}/\"]\ninsteadOf = {url}"));
        pair.assert_transfers_large_pack();
        assert_eq!(other.take_connections(), 0);
    }

    #[test]
    fn makes_every_connection_through_the_proxy() {
        let (pair, server) = start_server();
        let proxy = start_proxy(server.port.number);
        let session = pair.laptop.start_session(Claude, "app", "hello");
        let assert_proxied = |machine: Machine| {
            session.append_user_message("more");
            machine.sync();
            let connection_count = proxy.take_connections();
            assert!(connection_count > 0);
            assert_eq!(server.port.take_connections(), connection_count);
        };
        let address = format!("127.0.0.1:{}", proxy.number);
        assert_proxied(
            pair.laptop.clone().with_variable("all_proxy", format!("socks5://{address}")),
        );
        assert_proxied(pair.laptop.clone().with_variable("https_proxy", &address));
        pair.laptop.write(".gitconfig", format!("[http]\nproxy = http://{address}"));
        assert_proxied(pair.laptop.clone().with_variable("https_proxy", "ftp://127.0.0.1"));

        pair.laptop.clone().with_variable("no_proxy", "127.0.0.0/8").sync();
        assert_eq!(proxy.take_connections(), 0);
    }

    #[test]
    fn never_bypasses_an_unusable_proxy() {
        let (pair, server) = start_server();
        let proxy = start_proxy(server.port.number);
        proxy.set_down(true);
        for (scheme, status) in [("socks5", 75), ("http", 75), ("ftp", 1)] {
            let url = format!("{scheme}://me:hunter2@127.0.0.1:{}", proxy.number);
            let report =
                pair.laptop.clone().with_variable("all_proxy", url).run_json(&["run"], status);
            assert_contains(&report.to_string(), "`all_proxy`");
            assert_not_contains(&report.to_string(), "hunter2");
        }
        pair.laptop.write(".gitconfig", "[http\nproxy = 127.0.0.1");
        pair.assert_refused(&["cannot read git's configuration"]);
        assert_eq!(server.port.take_connections(), 0);
    }

    #[test]
    fn sends_extra_header_except_in_the_probe() {
        let (pair, server) = start_server();
        configure_remote(&pair.laptop, &server.format_url("remote.git"), "");
        let write_header = |token: &str| {
            let header = format!("extraHeader = Authorization: Bearer {token}");
            pair.laptop
                .write(".gitconfig", format!("[http \"{}\"]\n{header}", server.format_url("")));
        };
        write_header("expired-token");
        assert_not_contains(&pair.assert_refused(&["401"]), "expired-token");
        // A probe with the header would find the repository readable, and prevent the push.
        write_header(TOKEN);
        pair.laptop.sync();
        assert!(pair.test_env.get_remote().contains_text("hello"));
    }

    #[test]
    fn presents_client_certificate() {
        let (mut pair, _) = start_server();
        let root = pair.test_env.root().to_owned();
        let server = HttpBackend::start_with_requirement(&root, Requirement::ClientCertificate);
        pair.laptop = pair.laptop.with_variable("GIT_SSL_CAINFO", server.get_ca_path());
        configure_remote(&pair.laptop, &server.format_url("remote.git"), TOKEN_FILE);
        let write_key = |name: &str| {
            let root = root.display();
            pair.laptop.write(
                ".gitconfig",
                format!("[http]\nsslCert = {root}/client.pem\nsslKey = {root}/{name}"),
            );
        };
        pair.assert_refused(&["http.sslCert"]);
        write_key("server.key");
        pair.assert_refused(&["for a client certificate"]);
        write_key("client.key");
        pair.laptop.sync();
        assert!(pair.test_env.get_remote().contains_text("hello"));
    }

    #[test]
    fn asks_credential_helper_when_only_the_post_needs_a_login() {
        let (pair, _) = start_server();
        let server = HttpBackend::start_with_requirement(
            pair.test_env.root(),
            Requirement::LoginOnlyForPost,
        );
        for machine in [&pair.laptop, &pair.desktop] {
            configure_credential_helper(machine, &server, TOKEN);
            configure_remote(machine, &server.format_url("remote.git"), "public: true");
        }
        pair.assert_transfers_large_pack();
    }
}
