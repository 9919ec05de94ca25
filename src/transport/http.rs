//! Sends requests to an HTTP remote, with its login, headers, proxy and certificates.

use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use ureq::http::header::AUTHORIZATION;
use ureq::http::{Response, StatusCode};
use ureq::tls::TlsConfig;
use ureq::{Agent, Body, BodyReader, RequestBuilder, SendBody};

use super::connection::{
    MAX_MESSAGE_BYTES, NETWORK_RETRY_HINT, Service, format_server_message, is_interactive,
};
use super::credentials::{CredentialResponse, HelperMode, Login};
use super::extra_headers::ExtraHeaders;
use super::git::Git;
use super::git_config::GitConfig;
use super::pktline::FLUSH;
use super::proxy::SelectedProxy;
use super::tls::{TlsSettings, find_tls_error};
use super::{TimeLimit, Visibility};
use crate::error::{Cause, Error, Result};
use crate::manifest::{Environment, HttpAddress};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// The timeout for each read or write. The whole transfer has no timeout, because it may take
/// hours.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// The timeout for each request of the visibility probe, which a firewall may silently drop.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REDIRECTS: usize = 5;
/// Like git, chronicle uses chunked encoding only for large requests, because some servers
/// mishandle it.
const MAX_UNCHUNKED_BYTES: usize = 1 << 20;

/// The purpose of a request for the advertisement.
#[derive(Clone, Copy)]
enum Purpose {
    /// A fetch or a push, which sends the login if there is one.
    Transfer,
    /// The visibility probe, which sends no login, extra header or client certificate.
    Probe,
}

pub struct Server {
    pub address: HttpAddress,
    agent: Agent,
    /// The agent for the probe, if `agent` has a client certificate.
    anonymous_agent: Option<Agent>,
    proxy: Option<SelectedProxy>,
    extra_headers: ExtraHeaders,
    git: Git,
    login: OnceLock<Login>,
    time_limit: Option<TimeLimit>,
}

impl Server {
    pub fn new(
        address: HttpAddress,
        token_file: Option<&Path>,
        config: &GitConfig,
        env: &Environment,
    ) -> Result<Self> {
        let login = match token_file {
            Some(file) => Some(Login::from_token_file(&address, file)?),
            None => Login::from_address(&address),
        };
        let proxy = SelectedProxy::select_proxy(&address, config, env)?;
        let tls = TlsSettings::load(&address, config, env)?;
        let create_agent =
            |certificate| create_agent(tls.build_config(certificate), proxy.as_ref());
        Ok(Self {
            agent: create_agent(tls.client_certificate.clone()),
            anonymous_agent: tls.client_certificate.is_some().then(|| create_agent(None)),
            extra_headers: ExtraHeaders::load(&address, config)?,
            git: Git::new(env),
            login: login.map(OnceLock::from).unwrap_or_default(),
            time_limit: None,
            address,
            proxy,
        })
    }

    /// Makes every transfer fail after `time_limit`.
    pub fn with_time_limit(self, time_limit: Option<TimeLimit>) -> Self {
        Self { time_limit, ..self }
    }

    fn get_helper_mode(&self, timeout: Duration) -> HelperMode {
        match self.time_limit {
            Some(time_limit) => HelperMode::Unattended(time_limit.get_remaining_time()),
            None if is_interactive() => HelperMode::Interactive,
            None => HelperMode::Unattended(timeout),
        }
    }

    fn apply_time_limit<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        let Some(time_limit) = self.time_limit else { return request };
        request.config().timeout_global(Some(time_limit.get_remaining_time())).build()
    }

    /// Requests the advertisement of `service`, and returns the repository's path after redirects
    /// with the response.
    pub fn fetch_advertisement(
        &self,
        service: Service,
        helper_timeout: Duration,
    ) -> Result<(String, Response<Body>)> {
        let mut path = String::new();
        let response = self.retry_with_login(helper_timeout, || {
            let response;
            (path, response) = self.request_advertisement(service, Purpose::Transfer)?;
            Ok(response)
        })?;
        Ok((path, response))
    }

    /// Calls `send_request`. If the server requires a login and none is known, asks git's credential
    /// helpers within `helper_timeout`, and calls it again.
    pub fn retry_with_login(
        &self,
        helper_timeout: Duration,
        mut send_request: impl FnMut() -> Result<Response<Body>>,
    ) -> Result<Response<Body>> {
        let response = send_request()?;
        if response.status() != StatusCode::UNAUTHORIZED || self.login.get().is_some() {
            return Ok(response);
        }
        self.require_secure_transport()?;
        tracing::debug!("asking git's credential helpers for {}", self.address.origin);
        let mode = self.get_helper_mode(helper_timeout);
        let Some(credentials) = CredentialResponse::request_login(&self.git, &self.address, mode)?
        else {
            return Ok(response);
        };
        let Some(login) = credentials.parse_login() else { return Ok(response) };
        self.login.get_or_init(|| login);
        let response = send_request()?;
        if response.status().is_success() {
            credentials.approve_login(&self.git, self.get_helper_mode(helper_timeout));
        }
        Ok(response)
    }

    /// Requests the upload-pack advertisement without a login. Fails if the response does not
    /// indicate whether the repository is public.
    pub fn probe_visibility(&self) -> Result<Visibility> {
        let has_client_certificate = self.anonymous_agent.is_some();
        let response = match self.request_advertisement(Service::UploadPack, Purpose::Probe) {
            Err(error) if has_client_certificate && is_tls_alert(&error) => {
                return Ok(Visibility::Private);
            }
            result => result?.1,
        };
        let status = response.status();
        let is_advertisement =
            response.body().mime_type() == Some("application/x-git-upload-pack-advertisement");
        match status.as_u16() {
            200..300 if is_advertisement => Ok(Visibility::Public),
            401 | 403 | 404 => Ok(Visibility::Private),
            // nginx completes the handshake without a required certificate, and then returns 400.
            400 if has_client_certificate => Ok(Visibility::Private),
            _ => Err(Error::retry(format!(
                "{} returned HTTP {status} without a git advertisement",
                self.address.origin
            ))),
        }
    }

    /// Requests the advertisement, and returns the repository's path after redirects with the
    /// response.
    fn request_advertisement(
        &self,
        service: Service,
        purpose: Purpose,
    ) -> Result<(String, Response<Body>)> {
        let origin = &self.address.origin;
        let query = format!("/info/refs?service=git-{}", service.get_name());
        let mut path = self.address.path.clone();
        for _ in 0..=MAX_REDIRECTS {
            let url = format!("{origin}{path}{query}");
            let request = match purpose {
                Purpose::Transfer => {
                    self.apply_time_limit(self.authorize_request(self.agent.get(url))?)
                }
                Purpose::Probe => {
                    let agent = self.anonymous_agent.as_ref().unwrap_or(&self.agent);
                    agent.get(url).config().timeout_global(Some(PROBE_TIMEOUT)).build()
                }
            };
            let request = request.header("Cache-Control", "no-cache");
            let response = request.call().map_err(|cause| self.diagnose_failure(&cause))?;
            tracing::debug!("GET {origin}{path}{query}: {}", response.status());
            let location = match response.headers().get("Location") {
                Some(location) if response.status().is_redirection() => location,
                _ => return Ok((path, response)),
            };
            // Neither the login nor the history is sent to a host that the manifest does not name.
            let location = String::from_utf8_lossy(location.as_bytes());
            let target = location.strip_prefix(origin).unwrap_or(&location);
            match target.strip_suffix(&query) {
                Some(new_path) if new_path.starts_with('/') => path = new_path.to_owned(),
                _ => {
                    let target_url = location.split('?').next().unwrap_or_default();
                    let target_url =
                        format_server_message(target_url.as_bytes(), &self.list_secrets());
                    return Err(Error::failed(format!(
                        "{origin} redirects to a different origin:{target_url}"
                    ))
                    .hint("if the repository has moved, put its new URL in the manifest"));
                }
            }
        }
        Err(Error::failed(format!("{origin} redirects more than {MAX_REDIRECTS} times"))
            .hint("check the URL"))
    }

    /// Posts `body` to `service` of the repository at `path`.
    pub fn send_post(
        &self,
        path: &str,
        service: Service,
        mut body: impl Read,
    ) -> Result<Response<Body>> {
        let name = service.get_name();
        let url = format!("{}{path}/git-{name}", self.address.origin);
        let create_request = || -> Result<_> {
            let request = self
                .authorize_request(self.agent.post(&url))?
                .content_type(format!("application/x-git-{name}-request"))
                .header("Accept", format!("application/x-git-{name}-result"));
            Ok(self.apply_time_limit(request))
        };
        let send_bytes = |bytes: &[u8]| {
            create_request()?.send(bytes).map_err(|cause| self.diagnose_failure(&cause))
        };
        let mut start = Vec::new();
        body.by_ref().take(MAX_UNCHUNKED_BYTES as u64).read_to_end(&mut start)?;
        tracing::debug!("POST {url}");
        if start.len() < MAX_UNCHUNKED_BYTES {
            return send_bytes(&start);
        }
        if self.login.get().is_none() {
            // As in git, an empty request finds out whether the large one needs a login.
            let response = send_bytes(FLUSH)?;
            if response.status() == StatusCode::UNAUTHORIZED {
                return Ok(response);
            }
        }
        let response = create_request()?.send(SendBody::from_reader(&mut start.chain(body)));
        response.map_err(|cause| match &cause {
            // A server that sends 413 may close the connection before the client reads that status.
            ureq::Error::Io(io)
                if matches!(io.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) =>
            {
                self.diagnose_failure(&cause).with_cause(Cause::PushTooLarge)
            }
            _ => self.diagnose_failure(&cause),
        })
    }

    /// Adds the extra headers and the login, which replaces an extra `Authorization` header.
    fn authorize_request<B>(&self, mut request: RequestBuilder<B>) -> Result<RequestBuilder<B>> {
        let login = self.login.get();
        for (name, value) in &self.extra_headers.0 {
            if name == AUTHORIZATION {
                self.require_secure_transport()?;
            }
            if name != AUTHORIZATION || login.is_none() {
                request = request.header(name, value);
            }
        }
        let Some(login) = login else { return Ok(request) };
        self.require_secure_transport()?;
        Ok(request.header(AUTHORIZATION, login.format_header()))
    }

    fn require_secure_transport(&self) -> Result<()> {
        // Even a proxy on this machine may forward the request to another machine's loopback.
        let is_local = self.address.loopback && self.proxy.is_none();
        if is_local || self.address.is_https() {
            return Ok(());
        }
        let origin = self.describe_origin();
        Err(Error::failed(format!("refusing to send a token to {origin} without TLS"))
            .hint("use an https:// or SSH URL; for a server on this machine, add it to `no_proxy`"))
    }

    /// Returns the body of `response`. Fails unless it is successful and has the content type for
    /// `part` of `service`.
    pub fn validate_response(
        &self,
        response: Response<Body>,
        service: Service,
        part: &str,
    ) -> Result<BodyReader<'static>> {
        let status = response.status();
        let body = response.into_body();
        let expected = format!("application/x-git-{}-{part}", service.get_name());
        if status.is_success() && body.mime_type() == Some(&expected) {
            return Ok(body.into_reader());
        }
        let mut server_message = Vec::new();
        if body.mime_type() != Some("text/html") {
            // The status is reported even if reading the body fails.
            let _ =
                body.into_reader().take(MAX_MESSAGE_BYTES as u64).read_to_end(&mut server_message);
        }
        let server_message = format_server_message(&server_message, &self.list_secrets());
        let message = format!("{} returned HTTP {status}{server_message}", self.describe_origin());
        let hint = match status.as_u16() {
            408 | 429 | 500.. => return Err(Error::retry(message).hint("the next run retries")),
            401 if self.login.get().is_none() => {
                "set `token_file`, or store a token with git's credential helper"
            }
            401 | 403 => "check that the token is current, and may read and write the repository",
            404 => "check the URL, and that the repository exists and the token may see it",
            407 => "put the proxy's user and password in its URL",
            413 => {
                let hint = "raise the server's limit on the size of a request, or use SSH";
                return Err(Error::failed(message).hint(hint).with_cause(Cause::PushTooLarge));
            }
            _ => "check that the URL is that of a git repository served by smart HTTP",
        };
        Err(Error::failed(message).hint(hint))
    }

    fn diagnose_failure(&self, cause: &ureq::Error) -> Error {
        if let Some(time_limit) = self.time_limit.filter(|time_limit| time_limit.is_expired()) {
            return time_limit.create_error();
        }
        let origin = self.describe_origin();
        match find_tls_error(cause) {
            Some(tls @ rustls::Error::InvalidCertificate(_)) => Error::failed(format!(
                "TLS certificate verification failed for {origin}: {tls}"
            ))
            .hint(
                "if a private authority signed the host's certificate, name the authority's \
                     own in GIT_SSL_CAINFO or git's `http.sslCAInfo`",
            ),
            Some(tls @ rustls::Error::AlertReceived(_)) => Error::failed(format!(
                "{origin} refused the TLS connection: {tls}"
            ))
            .hint("if it needs a client certificate, set git's `http.sslCert` and `http.sslKey`")
            .with_source(tls.clone()),
            Some(tls) => Error::failed(format!("the TLS connection to {origin} failed: {tls}"))
                .hint("check the URL's scheme and port"),
            None => Error::retry(format!("cannot connect to {origin}: {cause}"))
                .hint(NETWORK_RETRY_HINT),
        }
    }

    fn describe_origin(&self) -> String {
        match &self.proxy {
            Some(proxy) => format!("{} (through {proxy})", self.address.origin),
            None => self.address.origin.clone(),
        }
    }

    /// Returns the credentials that must be masked in server messages.
    pub fn list_secrets(&self) -> Vec<&str> {
        let mut secrets = self.login.get().map(Login::list_secrets).unwrap_or_default();
        secrets.extend(self.extra_headers.iter_secrets());
        secrets
    }
}

fn create_agent(tls: TlsConfig, proxy: Option<&SelectedProxy>) -> Agent {
    let config = Agent::config_builder()
        .tls_config(tls)
        // Hosts select the smart protocol by the `git/` prefix.
        .user_agent(concat!("git/2.0 (chronicle ", env!("CARGO_PKG_VERSION"), ")"))
        .proxy(proxy.map(|selected| selected.proxy.clone()))
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_resolve(Some(CONNECT_TIMEOUT))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(IDLE_TIMEOUT))
        .timeout_per_write(Some(IDLE_TIMEOUT));
    config.build().new_agent()
}

/// Returns whether `error` is a server's refusal of the TLS handshake.
fn is_tls_alert(error: &Error) -> bool {
    let source = error.source.as_deref().and_then(|source| source.downcast_ref());
    matches!(source, Some(rustls::Error::AlertReceived(_)))
}
