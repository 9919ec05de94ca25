//! The certificate authorities and the client certificate for an HTTPS remote.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use super::git_config::GitConfig;
use crate::error::{Error, Result};
use crate::manifest::{Environment, HttpAddress};

pub struct TlsSettings {
    provider: Arc<CryptoProvider>,
    root_certificates: RootCerts,
    pub client_certificate: Option<ClientCert>,
}

impl TlsSettings {
    pub fn load(address: &HttpAddress, config: &GitConfig, env: &Environment) -> Result<Self> {
        let find_path = |variable, key| {
            env.get_path_variable(variable).or_else(|| {
                let path = config.list_http_values(key, address).pop();
                env.resolve_user_path(path.filter(|path| !path.is_empty())?.as_ref()).ok()
            })
        };
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is a far smaller build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let root_certificates = load_root_certificates(find_path("GIT_SSL_CAINFO", "sslCAInfo"))?;
        let client_certificate = match find_path("GIT_SSL_CERT", "sslCert") {
            Some(path) if address.is_https() => {
                let key_path = find_path("GIT_SSL_KEY", "sslKey");
                Some(load_client_certificate(&path, key_path.as_ref().unwrap_or(&path), &provider)?)
            }
            _ => None,
        };
        Ok(Self { provider, root_certificates, client_certificate })
    }

    pub fn build_config(&self, client_certificate: Option<ClientCert>) -> TlsConfig {
        TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::clone(&self.provider))
            .root_certs(self.root_certificates.clone())
            .client_cert(client_certificate)
            .build()
    }
}

/// Returns the TLS error that caused `error`, if any.
pub fn find_tls_error(error: &ureq::Error) -> Option<&rustls::Error> {
    match error {
        ureq::Error::Rustls(tls) => Some(tls),
        ureq::Error::Io(io) => io.get_ref()?.downcast_ref(),
        _ => None,
    }
}

/// Loads the system's root certificates, which `SSL_CERT_FILE` overrides, and the certificates in
/// the file `extra`.
fn load_root_certificates(extra: Option<PathBuf>) -> Result<RootCerts> {
    let extra = rustls_native_certs::load_certs_from_paths(extra.as_deref(), None);
    if let Some(cause) = extra.errors.first() {
        return Err(Error::failed(cause).hint("check GIT_SSL_CAINFO and git's `http.sslCAInfo`"));
    }
    let certificates =
        rustls_native_certs::load_native_certs().certs.into_iter().chain(extra.certs);
    Ok(certificates.map(|der| Certificate::from_der(&der).to_owned()).into())
}

fn load_client_certificate(
    path: &Path,
    key_path: &Path,
    provider: &CryptoProvider,
) -> Result<ClientCert> {
    tracing::debug!("using the client certificate {}", path.display());
    let create_error = |path: &Path, cause: &dyn Display| {
        Error::failed(format!("cannot use {} for a client certificate: {cause}", path.display()))
            .hint(
                "set git's `http.sslCert` and `http.sslKey` to the PEM files of a certificate and \
                 its key, which must have no passphrase",
            )
    };
    let chain = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .map_err(|cause| create_error(path, &cause))?;
    let key_text = std::fs::read(key_path).map_err(|cause| create_error(key_path, &cause))?;
    // The parser's messages are omitted, because they can quote the key.
    let (Ok(key_der), Ok(key)) =
        (PrivateKeyDer::from_pem_slice(&key_text), PrivateKey::from_pem(&key_text))
    else {
        return Err(create_error(key_path, &"it has no unencrypted private key"));
    };
    let certificates =
        Vec::from_iter(chain.iter().map(|der| Certificate::from_der(der).to_owned()));
    // ureq panics on a key that is unsupported or does not match the certificate.
    CertifiedKey::from_der(chain, key_der, provider).map_err(|cause| create_error(path, &cause))?;
    Ok(ClientCert::new_with_certs(&certificates, key))
}
