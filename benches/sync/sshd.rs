//! An sshd on loopback, with generated keys.

use std::fs;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Command;

use crate::{Result, measure};

pub struct Sshd {
    /// An ssh command that connects to this server for any host name.
    pub command: String,
}

impl Sshd {
    pub fn start(dir: &Path) -> Result<Self> {
        measure::run(dir, &["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"], &[0])?;
        // Debian's sshd requires this directory when it runs as root.
        let _ = fs::create_dir("/run/sshd");
        let (listener, directory) = (TcpListener::bind("127.0.0.1:0")?, dir.display());
        let settings = format!(
            "HostKey {directory}/key\nAuthorizedKeysFile {directory}/key.pub\nStrictModes no\nPermitUserRC no\nSetEnv HOME={directory}\n"
        );
        let (config, port) = (dir.join("sshd_config"), listener.local_addr()?.port());
        fs::write(&config, settings)?;
        fs::write(dir.join("known"), format!("* {}", fs::read_to_string(dir.join("key.pub"))?))?;
        // In inetd mode sshd exits after one connection, so no daemon outlives the benchmark.
        std::thread::spawn(move || -> Result {
            loop {
                let stream = listener.accept()?.0;
                stream.set_nodelay(true)?;
                let mut sshd = Command::new("/usr/sbin/sshd");
                sshd.env_clear().args(["-i", "-E", "/dev/null", "-f"]).arg(&config);
                sshd.stdin(OwnedFd::from(stream.try_clone()?))
                    .stdout(OwnedFd::from(stream))
                    .status()?;
            }
        });
        let options = format!(
            "-o IdentitiesOnly=yes -o UserKnownHostsFile={directory}/known -o HostName=127.0.0.1"
        );
        Ok(Self { command: format!("ssh -F /dev/null -i {directory}/key -p {port} {options}") })
    }
}
