//! The listener's certificate, read again when its files change.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use super::clients::Clients;

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct Tls(Arc<ServerConfig>);

impl Tls {
    pub fn load(
        certificate: PathBuf,
        key: PathBuf,
        clients: Option<PathBuf>,
    ) -> Result<Tls, String> {
        #[expect(deprecated, reason = "ring builds far sooner than aws-lc")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let files = Files { certificate, key, provider: provider.clone() };
        let read = files.read();
        let state = State { in_use: files.parse(&read)?, read, looked_at: Instant::now() };
        let clients = clients.map(|path| Clients::load(&path, provider.clone())).transpose()?;
        let builder =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| error.to_string())?;
        let builder = match clients {
            Some(clients) => builder.with_client_cert_verifier(Arc::new(clients)),
            None => builder.with_no_client_auth(),
        };
        let mut config = builder
            .with_cert_resolver(Arc::new(RenewingCertificate { files, state: state.into() }));
        // HTTP/2 is for gRPC, whose clients offer nothing else.
        config.alpn_protocols = vec![b"http/1.1".into(), b"h2".into()];
        Ok(Tls(config.into()))
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.0.clone().into()
    }
}

struct Files {
    certificate: PathBuf,
    key: PathBuf,
    provider: Arc<CryptoProvider>,
}

/// Contents are compared, and not times: a renewal may be a swapped link to an older file.
type Contents = Result<(String, String), String>;

impl Files {
    fn read(&self) -> Contents {
        let read = |flag, path: &Path| {
            let bytes = std::fs::read(path)
                .map_err(|error| format!("{flag} {}: {error}", path.display()))?;
            Ok::<_, String>(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
        };
        Ok((read("--tls-cert", &self.certificate)?, read("--tls-key", &self.key)?))
    }

    /// The parser's own errors are left out, because they can quote the key.
    fn parse(&self, contents: &Contents) -> Result<Arc<CertifiedKey>, String> {
        let (chain, key) = contents.as_ref()?;
        let (chain_path, key_path) = (self.certificate.display(), self.key.display());
        let chain =
            CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<Vec<_>, _>>().ok();
        let chain = chain.filter(|chain| !chain.is_empty());
        let chain =
            chain.ok_or_else(|| format!("--tls-cert {chain_path} holds no PEM certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| format!("--tls-key {key_path} holds no unencrypted PEM key"))?;
        CertifiedKey::from_der(chain, key, &self.provider).map(Arc::new).map_err(|error| {
            format!("--tls-key {key_path} cannot be used with the first certificate in {chain_path}: {error}")
        })
    }
}

struct State {
    in_use: Arc<CertifiedKey>,
    read: Contents,
    looked_at: Instant,
}

struct RenewingCertificate {
    files: Files,
    state: Mutex<State>,
}

impl ResolvesServerCert for RenewingCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if state.looked_at.elapsed() > LOOK_EVERY {
            let read = self.files.read();
            if read != state.read {
                match self.files.parse(&read) {
                    Ok(renewed) => {
                        tracing::info!("the certificate has been read again");
                        state.in_use = renewed;
                    }
                    // As between the writes of the two files.
                    Err(problem) => {
                        tracing::warn!("{problem}; the last good certificate stays in use")
                    }
                }
            }
            (state.read, state.looked_at) = (read, Instant::now());
        }
        Some(state.in_use.clone())
    }
}

/// Never shows the key.
impl std::fmt::Debug for RenewingCertificate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Renewing").finish_non_exhaustive()
    }
}
