//! Timing requests.

use std::time::{Duration, Instant};

use soulkeep_testkit::Client;

/// Enough for Postgres to settle on a plan on each connection.
pub const WARM_UP: usize = 50;
const SAMPLES: usize = 201;

/// The median time of a GET on each server. They take turns, so that other load hits all alike.
pub async fn medians<const N: usize>(servers: [&Client; N], path: &str) -> [Duration; N] {
    let mut samples = [(); N].map(|()| Vec::new());
    for round in 0..WARM_UP + SAMPLES {
        for (api, samples) in servers.iter().zip(&mut samples) {
            let began = Instant::now();
            let reply = api.get(path).await;
            samples.extend((round >= WARM_UP).then(|| began.elapsed()));
            assert_eq!(reply.status, 200, "{reply:?}");
        }
    }
    samples.map(|mut samples| *samples.select_nth_unstable(SAMPLES / 2).1)
}
