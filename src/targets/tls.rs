//! TLS for drivers and scripts. A certificate is always verified.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore,
    SignatureScheme,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "give true, or a table such as { ca = \"cert.pem\", name = \"game.example\" }")]
pub(super) enum TlsSettings {
    Switch(bool),
    Keys(TlsKeys),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TlsKeys {
    pub ca: Option<String>,
    pub name: Option<String>,
}

impl TlsSettings {
    pub fn keys(self) -> Option<TlsKeys> {
        match self {
            Self::Switch(is_on) => is_on.then(TlsKeys::default),
            Self::Keys(keys) => Some(keys),
        }
    }
}

/// The certificates that are believed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Trust {
    System,
    Pem(String),
}

impl Trust {
    pub fn of(pem: String) -> Result<Self, String> {
        if pem.contains("PRIVATE KEY-----") {
            return Err("it holds a private key, which would be kept with the results; give a file with the certificate alone".into());
        }
        let trust = Self::Pem(pem);
        trust.config().map(|_| trust)
    }

    pub fn config(&self) -> Result<Arc<ClientConfig>, String> {
        let (certificates, lack) = match self {
            Self::System => (
                rustls_native_certs::load_native_certs().certs,
                "this host trusts no certificate; give tls.ca",
            ),
            Self::Pem(pem) => (
                CertificateDer::pem_slice_iter(pem.as_bytes())
                    .collect::<Result<_, _>>()
                    .map_err(|error| format!("it is not whole PEM: {error}"))?,
                "it holds no certificate; give one in PEM form, which starts with -----BEGIN CERTIFICATE-----",
            ),
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        // ring builds with the C compiler alone. It lacks only the post-quantum key exchange.
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()
            .map_err(|_| lack)?;
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| error.to_string())?.dangerous();
        let mut config = builder
            .with_custom_certificate_verifier(Arc::new(Verifier { usual, trusted: certificates }))
            .with_no_client_auth();
        // Players share no sessions, so each login costs the server a whole handshake.
        config.resumption = Resumption::disabled();
        Ok(config.into())
    }
}

/// The usual checks, by which a server may also show a trusted certificate itself. `openssl req -x509` marks its own as
/// an authority's, and rustls alone takes none such from a server.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.usual.verify_server_cert(certificate, chain, name, ocsp, now) {
            // Its dates have been checked by then.
            Err(Error::InvalidCertificate(CertificateError::Other(why)))
                if matches!(why.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)) =>
            {
                if !self.trusted.iter().any(|it| it == certificate) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&certificate.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

/// Why a connection has ended, with the key that mends it.
pub(super) fn explain(error: &Error) -> String {
    match error {
        Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
            "the server's certificate is not trusted; give it, or that of its issuer, in tls.ca".into()
        }
        Error::InvalidCertificate(CertificateError::NotValidForNameContext { expected, presented }) => {
            let names =
                presented.iter().map(|it| it.split(['(', ')']).nth(1).unwrap_or(it).trim_matches('"'));
            let own = match Vec::from_iter(names).join(", ") {
                none if none.is_empty() => format!(
                    "it has no subjectAltName; with openssl req, add -addext subjectAltName=DNS:{}",
                    expected.to_str()
                ),
                names => format!("it is for {names}; give one of those in tls.name"),
            };
            format!("the server's certificate is not for the name {}: {own}", expected.to_str())
        }
        Error::InvalidCertificate(why) => format!("the server's certificate is refused: {why}"),
        Error::AlertReceived(AlertDescription::CertificateRequired) => {
            "the server wants a certificate of each client, and bots have none; turn that off for the test"
                .into()
        }
        Error::InvalidMessage(_) => "the server's answer is not TLS; check the port, or drop `tls`".into(),
        _ => format!("TLS failed: {error}"),
    }
}
