//! Which certificate authorities are trusted.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use crate::Error;
use crate::process::Process;

/// A file of authorities. Its stamp makes a long-lived process notice a new one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct CaFile {
    path: PathBuf,
    stamp: Option<(SystemTime, u64)>,
    /// What an error calls it.
    setting: String,
}

impl CaFile {
    pub fn new(path: &Path, setting: String) -> Self {
        let stamp = path.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok();
        Self { path: std::path::absolute(path).unwrap_or(path.into()), stamp, setting }
    }

    pub fn read(&self) -> Result<RootCertStore, Error> {
        let bad = |why: &dyn std::fmt::Display| {
            Error::input(format!("{} {} cannot be used: {why}", self.setting, self.path.display()))
        };
        let pem = std::fs::read(&self.path).map_err(|why| bad(&why))?;
        let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
        let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.map_err(|why| bad(&why))?);
        if roots.is_empty() { Err(bad(&"it holds no PEM certificate")) } else { Ok(roots) }
    }
}

/// The system's roots, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
pub(super) fn system_roots() -> Arc<RootCertStore> {
    let load = || {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        // A slim container has none. But a user who named a store wants no other.
        if roots.is_empty() && std::env::var_os("SSL_CERT_FILE").is_none_or(|file| file.is_empty())
        {
            roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        }
        Arc::new(roots)
    };
    Process::current().system_roots.get_or_init(load).clone()
}

pub(super) fn config(roots: Arc<RootCertStore>) -> ClientConfig {
    let mut config =
        ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("the provider supports the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    config
}
