//! A real Gitea behind a real nginx, both on loopback.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::files::{read_text, write};
use crate::support::programs::create_isolated_command;

pub const USER: &str = "alice";
pub const PASSWORD: &str = "made-up-password-for-tests";
/// The uid and gid of `nobody`. Gitea does not run as root.
const UNPRIVILEGED_ID: u32 = 65534;
const START_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Gitea {
    children: Vec<Child>,
    nginx_port: u16,
    directory: TempDir,
}

impl Gitea {
    /// Starts the programs under `$CHRONICLE_TEST_GITEA`, with nginx's `client_max_body_size` set
    /// to `request_limit`.
    pub fn start(request_limit: &str) -> Self {
        let prefix = std::env::var_os("CHRONICLE_TEST_GITEA").expect("tests/run sets the variable");
        let prefix = PathBuf::from(prefix);
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [gitea_port, nginx_port] = listeners.map(|socket| socket.local_addr().unwrap().port());
        let mut server =
            Self { children: Vec::new(), nginx_port, directory: TempDir::new().unwrap() };
        let root = server.directory.path().to_owned();
        // The unprivileged user may be unable to reach `prefix`, and Gitea's hooks run its binary.
        fs::copy(prefix.join("bin/gitea"), root.join("gitea")).unwrap();
        server.write_configuration(gitea_port, request_limit);
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(&root, Some(UNPRIVILEGED_ID), Some(UNPRIVILEGED_ID)).unwrap();
            std::os::unix::fs::chown(root.join("app.ini"), Some(UNPRIVILEGED_ID), None).unwrap();
        }
        let create_user = format!(
            "admin user create --username {USER} --password {PASSWORD} --email {USER}@example.com \
             --must-change-password=false"
        );
        for arguments in ["migrate", &create_user] {
            let output = server.create_gitea_command(arguments).output().unwrap();
            assert!(output.status.success(), "gitea {arguments}: {output:?}");
        }

        let mut nginx = create_isolated_command(&root, prefix.join("sbin/nginx").to_str().unwrap());
        nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(&root);
        let log = File::create(root.join("output.log")).unwrap();
        for mut command in [server.create_gitea_command("web"), nginx] {
            command.stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap());
            server.children.push(command.spawn().unwrap());
        }
        let start = Instant::now();
        while server.try_request("GET", "version", &Value::Null).is_err() {
            let is_running =
                server.children.iter_mut().all(|child| child.try_wait().unwrap().is_none());
            assert!(
                is_running && start.elapsed() < START_TIMEOUT,
                "{}",
                read_text(&root.join("output.log"))
            );
            std::thread::sleep(Duration::from_millis(200));
        }
        server
    }

    pub fn format_url(&self, repository: &str) -> String {
        format!("http://{USER}@127.0.0.1:{}/{USER}/{repository}.git", self.nginx_port)
    }

    /// Calls Gitea's API as [`USER`], and returns the response's body.
    #[track_caller]
    pub fn send_request(&self, method: &str, path: &str, body: &Value) -> String {
        self.try_request(method, path, body).unwrap()
    }

    /// Returns how many pushes nginx has answered with `status`.
    pub fn count_pushes(&self, status: u16) -> usize {
        let log = read_text(&self.directory.path().join("access.log"));
        log.matches(&format!("/git-receive-pack HTTP/1.1\" {status} ")).count()
    }

    fn try_request(&self, method: &str, path: &str, body: &Value) -> Result<String, ureq::Error> {
        let login = BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}"));
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://127.0.0.1:{}/api/v1/{path}", self.nginx_port))
            .header("Authorization", format!("Basic {login}"))
            .header("Content-Type", "application/json");
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let mut response = match body {
            Value::Null => agent.run(request.body(())?)?,
            body => agent.run(request.body(body.to_string())?)?,
        };
        response.body_mut().read_to_string()
    }

    fn create_gitea_command(&self, arguments: &str) -> Command {
        let root = self.directory.path();
        let mut gitea = create_isolated_command(root, root.join("gitea").to_str().unwrap());
        gitea.arg("--work-path").arg(root).arg("--config").arg(root.join("app.ini"));
        gitea.args(arguments.split(' '));
        if rustix::process::geteuid().is_root() {
            gitea.uid(UNPRIVILEGED_ID).gid(UNPRIVILEGED_ID);
        }
        gitea
    }

    fn write_configuration(&self, gitea_port: u16, request_limit: &str) {
        let (root, nginx_port) = (self.directory.path(), self.nginx_port);
        let gitea_settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {gitea_port}\n\
             ROOT_URL = http://127.0.0.1:{nginx_port}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n\
             [cron.update_checker]\nENABLED = false\n[log]\nLEVEL = Warn\n"
        );
        write(&root.join("app.ini"), gitea_settings);
        let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|name| format!("{name}_temp_path {name};"))
            .concat();
        // Under root, nginx looks up the group `nobody` by default, which Debian lacks. Under any other
        // user it ignores `user`.
        let nginx_settings = format!(
            "user root root; daemon off; master_process off; pid nginx.pid; events {{}}
            http {{
                access_log access.log; {temp_paths}
                server {{
                    listen 127.0.0.1:{nginx_port};
                    client_max_body_size {request_limit};
                    location / {{ proxy_pass http://127.0.0.1:{gitea_port}; proxy_read_timeout 10m; }}
                }}
            }}"
        );
        write(&root.join("nginx.conf"), nginx_settings);
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        for child in &mut self.children {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
