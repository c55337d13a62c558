//! Opens a stream to an origin: TCP, then a proxy's tunnel, then TLS.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::header::{HOST, PROXY_AUTHORIZATION};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;
use tower_service::Service;
use url::Url;

use super::body::RequestBody;
use super::fault::Fault;
use super::http1;
use super::proxy::Proxy;
use super::socket::{Socket, Stream};
use super::tls::{self, TrustStore};

/// TCP's probes keep a NAT from forgetting a connection while a slow reply is awaited.
const TCP_KEEPALIVE: Duration = Duration::from_secs(15);
const HTTP2: &[u8] = b"h2";
const HTTP1: &[u8] = b"http/1.1";

pub(super) struct Connector {
    pub origin: Url,
    pub proxy: Option<Proxy>,
    pub file_store: Option<Arc<TrustStore>>,
    pub trusts_system: bool,
    pub tls: OnceLock<Arc<ClientConfig>>,
}

pub(super) struct Connected {
    pub stream: Box<dyn Stream>,
    pub socket: Socket,
    pub is_http2: bool,
}

impl Connector {
    /// The proxy, if it is given whole requests rather than asked for a tunnel.
    pub fn forwarding_proxy(&self) -> Option<&Proxy> {
        self.proxy.as_ref().filter(|_| self.origin.scheme() == "http")
    }

    pub async fn connect(&self) -> Result<Connected, Fault> {
        let socket = open_socket(self.proxy.as_ref().map_or(&self.origin, |it| &it.url)).await?;
        let mut stream: Box<dyn Stream> = Box::new(socket.clone());
        if let Some(proxy) = self.proxy.as_ref().filter(|proxy| proxy.url.scheme() == "https") {
            stream = self.start_tls(stream, &proxy.url, &[HTTP1]).await?.0;
        }
        if self.origin.scheme() == "http" {
            return Ok(Connected { stream, socket, is_http2: false });
        }
        if let Some(proxy) = &self.proxy {
            stream = self.open_tunnel(stream, proxy).await?;
        }
        let (stream, is_http2) = self.start_tls(stream, &self.origin, &[HTTP2, HTTP1]).await?;
        Ok(Connected { stream, socket, is_http2 })
    }

    /// Also returns whether the server chose HTTP/2.
    async fn start_tls(
        &self,
        stream: Box<dyn Stream>,
        server: &Url,
        protocols: &[&[u8]],
    ) -> Result<(Box<dyn Stream>, bool), Fault> {
        let config = self.tls.get_or_init(|| {
            let system = self.trusts_system.then(TrustStore::of_system);
            tls::config(self.file_store.iter().cloned().chain(system).collect())
        });
        let host = server.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned()).map_err(Fault::connecting)?;
        let connector = TlsConnector::from(config.clone());
        let protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
        let handshake = connector.with_alpn(protocols).connect(name, stream);
        let stream = handshake.await.map_err(Fault::connecting)?;
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(HTTP2);
        Ok((Box::new(stream), is_http2))
    }

    async fn open_tunnel(
        &self,
        stream: Box<dyn Stream>,
        proxy: &Proxy,
    ) -> Result<Box<dyn Stream>, Fault> {
        let host = self.origin.host_str().unwrap_or_default();
        let target = format!("{host}:{}", self.origin.port_or_known_default().unwrap_or_default());
        let mut request = http::Request::connect(&target).header(HOST, &target);
        if let Some(authorization) = &proxy.authorization {
            request = request.header(PROXY_AUTHORIZATION, authorization);
        }
        let request = request.body(RequestBody::default()).map_err(Fault::connecting)?;
        let (mut sender, connection) = http1::handshake(stream).await?;
        let tunnel = async {
            let response = sender.send_request(request).await.map_err(Fault::connecting)?;
            if !response.status().is_success() {
                return Err(Fault::refused_by_proxy(response.status()));
            }
            hyper::upgrade::on(response).await.map_err(Fault::connecting)
        };
        let tunnel = http1::drive(&mut Some(connection.with_upgrades()), tunnel).await?;
        Ok(Box::new(TokioIo::new(tunnel)))
    }
}

async fn open_socket(server: &Url) -> Result<Socket, Fault> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_keepalive(Some(TCP_KEEPALIVE));
    connector.set_keepalive_interval(Some(TCP_KEEPALIVE));
    let address = server.origin().ascii_serialization().parse().map_err(Fault::connecting)?;
    let stream = connector.call(address).await.map_err(Fault::connecting)?;
    Ok(Socket::new(stream.into_inner()))
}
