//! Serves the API until a signal comes, then drains.

use std::pin::pin;
use std::time::Duration;

use axum::serve::ListenerExt;
use soulkeep_engine::Engine;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::ServeError;
use super::signals::StopSignals;

/// Lets a reply that was finished at the last moment reach its client.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub async fn serve(
    listener: TcpListener,
    engine: &Engine,
    signals: &mut StopSignals,
    patience: Duration,
) -> Result<(), ServeError> {
    // Without this, each small event of a stream can wait 40 ms for the last one's acknowledgement.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let closing = CancellationToken::new();
    // Given the router itself, axum would build all its routes anew for each connection.
    let router = crate::api::router(engine.clone()).into_make_service();
    let server =
        axum::serve(listener, router).with_graceful_shutdown(closing.clone().cancelled_owned());
    let mut server = pin!(server.into_future());
    if let Some(ended) = signals.unless_stopped(&mut server).await {
        return Ok(ended?);
    }

    tracing::info!("draining for up to {} s; a second signal stops at once", patience.as_secs());
    closing.cancel();
    let drain =
        async { tokio::join!(engine.drain(patience), timeout(patience + LAST_WORDS, server)) };
    let ((), requests) = signals.unless_stopped(drain).await.ok_or(ServeError::Interrupted)?;
    if requests.is_err() {
        tracing::warn!("some requests outlasted the drain and were cut off");
    }
    Ok(())
}
