//! A real `git http-backend` on loopback, behind TLS and a token.

use std::collections::HashMap;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use crate::remotes::port::Port;
use crate::support::programs::{create_isolated_command, run_program};

pub const TOKEN: &str = "made-up-token-for-tests";

pub struct HttpBackend {
    state: Arc<ServerState>,
    pub port: Port,
}

struct ServerState {
    dir: PathBuf,
    requirement: Requirement,
    next_response: Mutex<Option<String>>,
    anonymous_access: Mutex<AnonymousAccess>,
    /// The method of each request, and whether it had credentials.
    request_log: Mutex<Vec<(String, bool)>>,
}

/// What the server requires of a client.
#[derive(Clone, Copy, PartialEq)]
pub enum Requirement {
    Login,
    LoginOnlyForPost,
    /// A login, and the certificate `client.pem`.
    ClientCertificate,
    /// A login, and a body of at most this many bytes. A larger request gets HTTP 413.
    MaxBodySize(usize),
    /// Like `MaxBodySize`, but the server closes the connection without reading the rest.
    MaxBodySizeWithReset(usize),
}

/// The server's response to a read request without credentials.
#[derive(Clone, Copy, Default)]
pub enum AnonymousAccess {
    #[default]
    Denied,
    Allowed,
    Unavailable,
}

struct Request {
    method: String,
    target: String,
    headers: HashMap<String, String>,
    body: Vec<u8>,
}

impl HttpBackend {
    /// Serves the repositories in `dir`.
    pub fn start(dir: &Path) -> Self {
        Self::start_with_requirement(dir, Requirement::Login)
    }

    pub fn start_with_requirement(dir: &Path, requirement: Requirement) -> Self {
        let state = Arc::new(ServerState {
            dir: dir.into(),
            requirement,
            next_response: Mutex::default(),
            anonymous_access: Mutex::default(),
            request_log: Mutex::default(),
        });
        let tls = Arc::new(create_tls_config(dir, requirement));
        let shared_state = state.clone();
        let port = Port::open(move |stream| {
            let tls = ServerConnection::new(tls.clone()).unwrap();
            let mut stream = BufReader::new(StreamOwned::new(tls, stream));
            while let Ok(request) = Request::read(&mut stream, requirement) {
                if write_response(stream.get_mut(), &shared_state.run_backend(&request)).is_err() {
                    break;
                }
            }
        });
        Self { state, port }
    }

    pub fn format_url(&self, path: &str) -> String {
        format!("https://127.0.0.1:{}/{path}", self.port.number)
    }

    /// Returns the path of the CA certificate that signed this server's certificate.
    pub fn get_ca_path(&self) -> PathBuf {
        self.state.dir.join("ca.pem")
    }

    pub fn set_anonymous_access(&self, access: AnonymousAccess) {
        *self.state.anonymous_access.lock().unwrap() = access;
    }

    /// Returns the method of each request since the last call, and whether it had credentials.
    pub fn take_requests(&self) -> Vec<(String, bool)> {
        std::mem::take(&mut self.state.request_log.lock().unwrap())
    }

    /// Sets the response to the next request, bypassing git.
    pub fn override_next_response(&self, status: &str, header: &str, body: &str) {
        let response = format!("Status: {status}\r\n{header}\r\n\r\n{body}");
        *self.state.next_response.lock().unwrap() = Some(response);
    }
}

impl ServerState {
    /// Returns the CGI response to `request`.
    fn run_backend(&self, request: &Request) -> Vec<u8> {
        if let Some(response) = self.next_response.lock().unwrap().take() {
            return response.into();
        }
        if let Requirement::MaxBodySize(limit) = self.requirement
            && request.body.len() > limit
        {
            return b"Status: 413 Content Too Large\r\n\r\n".to_vec();
        }
        let header = request.get_header("authorization");
        let credentials = match header.strip_prefix("Bearer ") {
            Some(token) => format!(":{token}"),
            None => {
                let decoded = BASE64_STANDARD.decode(header.trim_start_matches("Basic ")).unwrap();
                String::from_utf8(decoded).unwrap()
            }
        };
        self.request_log.lock().unwrap().push((request.method.clone(), !credentials.is_empty()));
        let is_anonymous_read =
            credentials.is_empty() && request.target.ends_with("git-upload-pack");
        let is_allowed = match *self.anonymous_access.lock().unwrap() {
            AnonymousAccess::Allowed if is_anonymous_read => true,
            AnonymousAccess::Unavailable if is_anonymous_read => {
                return b"Status: 503 Service Unavailable\r\n\r\n".to_vec();
            }
            _ if self.requirement == Requirement::LoginOnlyForPost && request.method == "GET" => {
                true
            }
            _ => credentials.ends_with(&format!(":{TOKEN}")),
        };
        if !is_allowed {
            // Echoes the credentials, to test that chronicle masks them in its output.
            let head = "Status: 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"";
            return format!("{head}\r\n\r\nunknown login {credentials} {header}").into();
        }
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let body = tempfile::NamedTempFile::new().unwrap();
        fs::write(&body, &request.body).unwrap();
        let mut git = create_isolated_command(&self.dir, "git");
        git.arg("http-backend").env("GIT_PROJECT_ROOT", &self.dir).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "me"),
            ("REQUEST_METHOD", &request.method),
            ("PATH_INFO", path),
            ("QUERY_STRING", query),
            ("CONTENT_TYPE", request.get_header("content-type")),
        ]);
        git.stdin(body.reopen().unwrap()).output().unwrap().stdout
    }
}

impl Request {
    fn read(stream: &mut impl BufRead, requirement: Requirement) -> io::Result<Self> {
        let start = read_line(stream)?;
        let mut start = start.split(' ').map(String::from);
        let (method, target) = (start.next().unwrap(), start.next().unwrap());
        let mut request = Self { method, target, headers: HashMap::new(), body: Vec::new() };
        while let Some((name, value)) = read_line(stream)?.split_once(": ") {
            request.headers.insert(name.to_lowercase(), value.into());
        }
        let length = request.get_header("content-length").parse().unwrap_or(0);
        stream.take(length).read_to_end(&mut request.body)?;
        let mut more_chunks = request.get_header("transfer-encoding") == "chunked";
        while more_chunks {
            let length = u64::from_str_radix(&read_line(stream)?, 16).unwrap();
            more_chunks = stream.take(length).read_to_end(&mut request.body)? > 0;
            read_line(stream)?;
            if let Requirement::MaxBodySizeWithReset(limit) = requirement
                && request.body.len() > limit
            {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
        }
        Ok(request)
    }

    fn get_header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

fn read_line(stream: &mut impl BufRead) -> io::Result<String> {
    stream.lines().next().ok_or(io::ErrorKind::UnexpectedEof)?
}

/// Writes the CGI output `response` to `stream` as an HTTP response.
fn write_response(stream: &mut impl Write, response: &[u8]) -> io::Result<()> {
    let (head, body) = response.split_at(memchr::memmem::find(response, b"\r\n\r\n").unwrap() + 4);
    let head = str::from_utf8(head).unwrap();
    let status = head.lines().find_map(|line| line.strip_prefix("Status: ")).unwrap_or("200 OK");
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n{head}", body.len());
    stream.write_all(&[head.as_bytes(), body].concat())?;
    stream.flush()
}

/// Creates a CA, and certificates for 127.0.0.1 and for a client that the CA signs.
fn create_tls_config(dir: &Path, requirement: Requirement) -> ServerConfig {
    for options in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        "-subj /CN=client -keyout client.key -out client.pem -CA ca.pem -CAkey ca.key \
         -addext basicConstraints=CA:FALSE",
    ] {
        let command = format!("req -x509 -newkey ed25519 -nodes {options}");
        run_program(dir, "openssl", &command.split(' ').collect::<Vec<_>>());
    }
    let certificate = CertificateDer::from_pem_file(dir.join("server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(dir.join("server.key")).unwrap();
    #[expect(deprecated, reason = "ring is the one provider that chronicle is built with")]
    let cryptography = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(cryptography.clone());
    let config = config.with_safe_default_protocol_versions().unwrap();
    let config = if requirement == Requirement::ClientCertificate {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(dir.join("ca.pem")).unwrap()).unwrap();
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), cryptography);
        config.with_client_cert_verifier(verifier.build().unwrap())
    } else {
        config.with_no_client_auth()
    };
    config.with_single_cert(vec![certificate], key).unwrap()
}
