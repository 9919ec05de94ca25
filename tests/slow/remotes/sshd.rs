//! A real sshd on loopback, and the host alias `nas` that configures its port and key.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::remotes::port::Port;
use crate::support::programs::{get_search_path, run_program, write_script};

pub struct Sshd {
    dir: PathBuf,
    pub port: Port,
}

impl Sshd {
    /// Serves `dir`, which is also `HOME` for the SSH session.
    pub fn start(dir: &Path) -> Self {
        let home = dir.display();
        let path = get_search_path();
        if rustix::process::geteuid().is_root() {
            // Debian's sshd requires this directory, which the service manager normally creates.
            fs::create_dir_all("/run/sshd").unwrap();
        }
        let config = dir.join("sshd_config");
        let settings = format!(
            "HostKey {home}/host
             AuthorizedKeysFile {home}/authorized_keys
             SetEnv HOME={home} \"PATH={path}\"
             AuthenticationMethods publickey
             StrictModes no
             PermitUserRC no"
        );
        fs::write(&config, settings).unwrap();
        // In inetd mode sshd exits after one connection, so no daemon outlives the test.
        let port = Port::open(move |stream| {
            let mut sshd = Command::new("/usr/sbin/sshd");
            sshd.env_clear().args(["-i", "-E", "/dev/null", "-f"]).arg(&config);
            sshd.stdin(OwnedFd::from(stream.try_clone().unwrap())).stdout(OwnedFd::from(stream));
            sshd.status().expect("openssh-server is installed");
        });

        // ssh finds ~/.ssh/config through the password file, and not through HOME.
        write_script(
            &dir.join("bin/ssh"),
            &format!("PATH='{path}' exec ssh -F {home}/config \"$@\""),
        );
        let settings = format!(
            "Host nas
               HostName 127.0.0.1
               Port {}
             Host *
               IdentityFile {home}/key
               IdentitiesOnly yes
               HostKeyAlias nas
               UserKnownHostsFile {home}/known_hosts",
            port.number
        );
        fs::write(dir.join("config"), settings).unwrap();

        let sshd = Self { dir: dir.into(), port };
        let host_key = sshd.generate_key("host", "");
        fs::write(sshd.get_path("known_hosts"), format!("nas {host_key}")).unwrap();
        fs::write(sshd.get_path("authorized_keys"), sshd.generate_key("key", "")).unwrap();
        sshd
    }

    /// Creates or replaces the key pair `name`, and returns the public key.
    pub fn generate_key(&self, name: &str, passphrase: &str) -> String {
        let _ = fs::remove_file(self.get_path(name));
        run_program(
            &self.dir,
            "ssh-keygen",
            &["-q", "-t", "ed25519", "-N", passphrase, "-f", name],
        );
        fs::read_to_string(self.get_path(name).with_extension("pub")).unwrap()
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }
}
