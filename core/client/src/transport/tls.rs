//! Which certificates are trusted.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;

use crate::Error;
use steadycall_sys::PerProcess;

/// A file of certificates. Its stamp makes a long-lived process notice a new one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct CaFile {
    path: PathBuf,
    stamp: Option<(SystemTime, u64)>,
    /// What an error calls it.
    setting: String,
}

/// Certificates that are trusted as authorities, and also if a server presents one of them.
#[derive(Debug)]
pub(super) struct TrustStore {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

#[derive(Debug)]
struct Verifier {
    stores: Vec<Arc<TrustStore>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl CaFile {
    pub fn new(path: &Path, setting: String) -> Self {
        let stamp = path.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok();
        Self { path: std::path::absolute(path).unwrap_or(path.into()), stamp, setting }
    }

    pub fn read(&self) -> Result<Arc<TrustStore>, Error> {
        let bad = |why: &dyn std::fmt::Display| {
            Error::input(format!("{} {} cannot be used: {why}", self.setting, self.path.display()))
        };
        let pem = std::fs::read(&self.path).map_err(|why| bad(&why))?;
        let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
        let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
        let store = TrustStore::new(certificates.map_err(|why| bad(&why))?);
        if store.roots.is_empty() {
            return Err(bad(&"it holds no PEM certificate"));
        }
        Ok(Arc::new(store))
    }
}

impl TrustStore {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().map(|it| it.as_ref().into()));
        Self { roots, certificates }
    }

    /// The system's certificates, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
    pub fn of_system() -> Arc<Self> {
        static SYSTEM: PerProcess<OnceLock<Arc<TrustStore>>> = PerProcess::new();
        let load = || {
            let mut store = Self::new(rustls_native_certs::load_native_certs().certs);
            // A slim container has none. But a user who named a store wants no other.
            let is_named = std::env::var_os("SSL_CERT_FILE").is_some_and(|file| !file.is_empty());
            if store.roots.is_empty() && !is_named {
                store.roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
            }
            Arc::new(store)
        };
        SYSTEM.get().get_or_init(load).clone()
    }
}

pub(super) fn config(stores: Vec<Arc<TrustStore>>) -> Arc<ClientConfig> {
    let provider = crypto::aws_lc_rs::default_provider();
    let verifier = Verifier { stores, algorithms: provider.signature_verification_algorithms };
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    Arc::new(config)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        if self.stores.iter().any(|store| store.certificates.contains(certificate)) {
            verify_trusted_certificate(certificate, &parsed, name, now)?;
            return Ok(ServerCertVerified::assertion());
        }
        let mut result = Err(CertificateError::UnknownIssuer.into());
        for store in &self.stores {
            if result == Err(CertificateError::UnknownIssuer.into()) {
                let (roots, algorithms) = (&store.roots, self.algorithms.all);
                result = verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    roots,
                    intermediates,
                    now,
                    algorithms,
                );
            }
        }
        result?;
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Checks the dates and name of a certificate that is itself trusted. As `openssl req -x509`
/// makes it, it claims to be an authority, and may have its name only in the subject.
fn verify_trusted_certificate(
    certificate: &CertificateDer,
    parsed: &ParsedCertificate,
    name: &ServerName,
    now: UnixTime,
) -> Result<(), rustls::Error> {
    let decoded = x509_cert::Certificate::from_der(certificate);
    let decoded = decoded.map_err(|_| CertificateError::BadEncoding)?;
    let fields = decoded.tbs_certificate();
    if now.as_secs() < fields.validity().not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > fields.validity().not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    let has_other_names = !matches!(fields.get_extension::<SubjectAltName>(), Ok(None));
    let common_name = fields.subject().common_name().ok().flatten();
    let is_named = common_name.is_some_and(|it| it.value().eq_ignore_ascii_case(&name.to_str()));
    if is_named && !has_other_names { Ok(()) } else { verify_server_name(parsed, name) }
}
