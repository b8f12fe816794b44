//! The one place that builds HTTP clients, and that says what loopback is.
//!
//! Internal to the `soulkeep` binary: this crate offers no Rust API.

use std::error::Error;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, Url, redirect};

/// Where a client's requests go, as far as proxies and certificates care.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Remote,
    LoopbackHttps,
    LoopbackHttp,
}

impl Destination {
    pub fn of(url: &Url) -> Self {
        match (is_loopback(url), url.scheme()) {
            (false, _) => Self::Remote,
            (true, "http") => Self::LoopbackHttp,
            (true, _) => Self::LoopbackHttps,
        }
    }

    /// The caller adds its timeouts. Except for `LoopbackHttp`, `build` reads the machine's root
    /// certificates from disk, and fails if it has none.
    pub fn client_builder(self) -> ClientBuilder {
        install_tls_provider();
        #[allow(clippy::disallowed_methods, reason = "this is the one place")]
        let builder = Client::builder()
            .user_agent(concat!("soulkeep/", env!("CARGO_PKG_VERSION")))
            // A redirect would carry keys and conversations to an address that nobody set.
            .redirect(redirect::Policy::none());
        // A proxy would reach its own loopback, not ours.
        match self {
            Self::Remote => builder,
            Self::LoopbackHttps => builder.no_proxy(),
            Self::LoopbackHttp => builder.no_proxy().tls_certs_only([]),
        }
    }
}

/// One client for each destination, for many users to share.
#[derive(Default)]
pub struct Clients([OnceLock<Result<Client, String>>; 3]);

impl Clients {
    const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

    /// Blocks at its first use for a destination, as [`Destination::client_builder`] says.
    pub fn to(&self, url: &Url) -> Result<Client, String> {
        let destination = Destination::of(url);
        let builder = || destination.client_builder().connect_timeout(Self::CONNECT_TIMEOUT);
        self.0[destination as usize].get_or_init(|| builder().build().map_err(causes)).clone()
    }
}

/// `0.0.0.0` and `[::]` count: servers print them as their address, and a connection to either
/// stays on this machine.
pub fn is_loopback(url: &Url) -> bool {
    // `Url` has put the host in lower case, and an address in its usual notation.
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.');
    match host.parse().map(|address: IpAddr| address.to_canonical()) {
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// Also for libraries that make TLS connections of their own.
pub fn install_tls_provider() {
    // This fails only when a provider is installed already.
    #[allow(deprecated, reason = "ring builds with a C compiler alone")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// An error with its causes, of which the last says most. Without the URL, which may hold a token.
pub fn causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_destinations(hosts: &[&str], over_http: Destination, over_https: Destination) {
        for host in hosts {
            let of = |scheme| Destination::of(&format!("{scheme}://{host}/v1").parse().unwrap());
            assert_eq!((of("http"), of("https")), (over_http, over_https), "{host}");
        }
    }

    #[test]
    fn loopback_is_known_in_every_spelling() {
        let hosts = [
            "127.0.0.1:8420",
            "127.255.0.2",
            "127.1",
            "127.0.0.1.",
            "[::1]:8420",
            "[0:0:0:0:0:0:0:1]",
            "[::ffff:127.0.0.1]",
            "0.0.0.0",
            "[::]",
            "localhost",
            "LocalHost.",
            "models.LOCALHOST:8080",
            "me:secret@localhost",
        ];
        assert_destinations(&hosts, Destination::LoopbackHttp, Destination::LoopbackHttps);
    }

    #[test]
    fn what_only_looks_like_loopback_is_remote() {
        let hosts = [
            "192.0.2.1",
            "[2001:db8::1]",
            "[::ffff:192.0.2.1]",
            "localhost.example",
            "notlocalhost",
            "127.0.0.1.example",
            "localhost@bots.example",
        ];
        assert_destinations(&hosts, Destination::Remote, Destination::Remote);
    }
}
