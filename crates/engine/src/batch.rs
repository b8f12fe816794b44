//! Gathers what arrives while a statement runs into the next one. Nothing waits for company, so a
//! quiet server answers as soon as ever, and a busy one does less work for each request.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, oneshot, watch};
use tokio::time::{Instant, sleep_until};

use crate::{Error, Result};

const LARGEST: usize = 64;
/// How long a batch may keep the next one waiting.
const PATIENCE: Duration = Duration::from_millis(20);

type Run<T, R> = dyn Fn(Vec<T>) -> BoxFuture<'static, Result<Vec<R>>> + Send + Sync;
type Waiting<T, R> = Vec<(T, oneshot::Sender<Result<R>>)>;

pub struct Batches<T, R>(Arc<Shared<T, R>>);

struct Shared<T, R> {
    run: Box<Run<T, R>>,
    /// Invariant: one task is on its way for each `LARGEST` of these, or part of that.
    waiting: watch::Sender<Waiting<T, R>>,
    turn: Mutex<()>,
}

impl<T: Send + Sync + 'static, R: Send + 'static> Batches<T, R> {
    /// `run` gets a copy of `state`, and gives one result for each item, in their order.
    pub fn new<S, F>(state: S, run: fn(S, Vec<T>) -> F) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = Result<Vec<R>>> + Send + 'static,
    {
        let run = Box::new(move |items| run(state.clone(), items).boxed());
        Self(Arc::new(Shared { run, waiting: watch::Sender::default(), turn: Mutex::default() }))
    }

    /// The item's batch starts after this call, and runs even if the caller has gone.
    pub async fn submit(&self, item: T) -> Result<R> {
        let (answer, answered) = oneshot::channel();
        self.0.waiting.send_modify(|waiting| {
            if waiting.len().is_multiple_of(LARGEST) {
                tokio::spawn(Arc::clone(&self.0).run_next());
            }
            waiting.push((item, answer));
        });
        answered.await.map_err(|_| Error::internal("a batch gave no result"))?
    }
}

impl<T, R> Shared<T, R> {
    async fn run_next(self: Arc<Self>) {
        let turn = self.turn.lock().await;
        let mut batch = Vec::new();
        self.waiting.send_modify(|all| batch.extend(all.drain(..all.len().min(LARGEST))));
        let (items, answers): (Vec<T>, Vec<_>) = batch.into_iter().unzip();
        let mut running = pin!((self.run)(items));
        let promptly = tokio::select! {
            biased;
            results = &mut running => Some(results),
            () = self.keeps_waiting_past(Instant::now() + PATIENCE) => None,
        };
        drop(turn);
        let results = match promptly {
            Some(results) => results,
            None => running.await,
        };
        match results {
            Ok(results) => {
                answers.into_iter().zip(results).for_each(|(to, result)| drop(to.send(Ok(result))))
            }
            Err(error) => answers.into_iter().for_each(|to| drop(to.send(Err(error.clone())))),
        }
    }

    /// Sets no timer until something waits, because so short a one wakes another thread.
    async fn keeps_waiting_past(&self, deadline: Instant) {
        self.waiting.subscribe().wait_for(|waiting| !waiting.is_empty()).await.ok();
        sleep_until(deadline).await;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn what_arrives_together_runs_together_and_each_gets_its_own_result() {
        let batches = Batches::new((), |(), items: Vec<usize>| async move {
            Ok(items.iter().map(|item| (*item, items.len())).collect())
        });
        let results = join_all((0..=LARGEST).map(|item| batches.submit(item))).await;
        let results: Vec<_> = results.into_iter().map(Result::unwrap).collect();
        let expected = (0..LARGEST).map(|item| (item, LARGEST)).chain([(LARGEST, 1)]);
        assert_eq!(results, expected.collect::<Vec<_>>());
    }

    #[tokio::test]
    async fn a_batch_that_hangs_does_not_stop_the_next() {
        let batches =
            Batches::new((), |(), mut items: Vec<Option<oneshot::Sender<()>>>| async move {
                if let Some(started) = items[0].take() {
                    started.send(()).unwrap();
                    std::future::pending::<()>().await;
                }
                Ok(vec![(); items.len()])
            });
        let (started, has_started) = oneshot::channel();
        let next = async {
            has_started.await.unwrap();
            batches.submit(None).await
        };
        tokio::select! {
            _ = batches.submit(Some(started)) => panic!("the first batch ended"),
            result = next => result.unwrap(),
        }
    }

    #[tokio::test]
    async fn a_failure_reaches_the_whole_batch() {
        let batches = Batches::<(), ()>::new((), |(), _| async { Err(Error::stopping()) });
        for result in join_all([batches.submit(()), batches.submit(())]).await {
            assert_eq!(result.unwrap_err().code, crate::Code::Stopping);
        }
    }
}
