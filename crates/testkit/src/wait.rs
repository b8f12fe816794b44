//! Waiting on a condition instead of a clock.

use std::time::{Duration, Instant};

/// How long any wait in a test may last. It is only ever used up by a failing test.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// What a condition may return: `true` or `Some(value)` ends the wait.
pub trait Outcome {
    type Value;
    fn reached(self) -> Option<Self::Value>;
}

impl Outcome for bool {
    type Value = ();
    fn reached(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn reached(self) -> Self {
        self
    }
}

/// Asks `condition` again and again until it holds. Panics after [`PATIENCE`], naming the caller.
///
/// ```ignore
/// eventually(async || api.get(&turn).await.json["status"] == "done").await;
/// ```
#[track_caller]
pub fn eventually<O: Outcome>(
    mut condition: impl AsyncFnMut() -> O,
) -> impl Future<Output = O::Value> {
    let caller = std::panic::Location::caller();
    async move {
        let began = Instant::now();
        loop {
            if let Some(value) = condition().await.reached() {
                return value;
            }
            assert!(began.elapsed() < PATIENCE, "the condition at {caller} never held");
            tokio::time::sleep(Duration::from_millis(15)).await;
        }
    }
}
