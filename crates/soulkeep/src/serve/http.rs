//! Serves the API until a signal comes, then drains.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use sd_notify::NotifyState;
use socket2::{SockRef, TcpKeepalive};
use soulkeep_engine::Engine;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::ServeError;
use super::signals::StopSignals;
use crate::config::Settings;

/// Lets a reply that was finished at the last moment reach its client.
const LAST_WORDS: Duration = Duration::from_millis(500);
/// Finds the clients that have gone without a word while they wait for a reply.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

pub async fn serve(
    mut listener: TcpListener,
    engine: &Arc<Engine>,
    signals: &mut StopSignals,
    settings: &Settings,
) -> Result<(), ServeError> {
    let [patience, idle] =
        [settings.drain_secs.0, settings.idle_connection_secs.0].map(Duration::from_secs);
    let (router, closing) =
        (crate::api::router(engine.clone(), &settings.cors_origins.0), CancellationToken::new());
    let connections = TaskTracker::new();
    let accepting = async {
        loop {
            // This one waits out errors, such as having too many files open.
            let (stream, _) = Listener::accept(&mut listener).await;
            connections.spawn(converse(stream, router.clone(), idle, closing.clone()));
        }
    };
    let None::<Infallible> = signals.unless_stopped(accepting).await;
    super::notify(NotifyState::Stopping);
    drop(listener);
    connections.close();

    tracing::info!("draining for up to {} s; a second signal stops at once", patience.as_secs());
    closing.cancel();
    let drain = async {
        tokio::join!(
            engine.queue.drain(patience),
            timeout(patience + LAST_WORDS, connections.wait())
        )
    };
    let ((), requests) = signals.unless_stopped(drain).await.ok_or(ServeError::Interrupted)?;
    if requests.is_err() {
        tracing::warn!("some requests outlasted the drain and were cut off");
    }
    Ok(())
}

/// Serves one connection. `axum::serve` would wait for a request's headers for ever.
async fn converse(stream: TcpStream, router: Router, idle: Duration, closing: CancellationToken) {
    // Without this, each small event of a stream can wait 40 ms for the last one's acknowledgement.
    stream.set_nodelay(true).ok();
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEP_ALIVE)).ok();
    // A client that has stopped reading must not keep its answer in memory for ever.
    let mut stream = Box::pin(TimeoutStream::new(stream));
    stream.as_mut().set_write_timeout_pinned(Some(idle));
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(idle)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
    );
    // A connection that breaks is its client's affair.
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}
