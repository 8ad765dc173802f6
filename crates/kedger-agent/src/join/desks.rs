//! Keeps the join server working under a crowd. With no limit, every answer would come after its worker had given up.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::signing::Denial;

const DECISIONS_AT_ONCE: usize = 32;
/// A worker waits 10 s, and most of that is for the decision.
const QUEUE_TIME: Duration = Duration::from_secs(3);
const DECISION_TIME: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Desks(Arc<Semaphore>);

impl Default for Desks {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(DECISIONS_AT_ONCE)))
    }
}

impl Desks {
    /// A decision that has begun outlives its caller, as others may be waiting for the listing that it makes.
    pub async fn decide<T: Send + 'static>(
        &self,
        decision: impl Future<Output = Result<T, Denial>> + Send + 'static,
    ) -> Result<T, Denial> {
        let Ok(Ok(desk)) = tokio::time::timeout(QUEUE_TIME, self.0.clone().acquire_owned()).await else {
            return Err(Denial::Undecided("too many machines are joining at once".to_owned()));
        };
        let task = tokio::spawn(async move {
            let _desk = desk;
            tokio::time::timeout(DECISION_TIME, decision).await.ok()
        });
        let late = || Err(Denial::Undecided("the provider or the API has not answered in time".to_owned()));
        task.await.ok().flatten().unwrap_or_else(late)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep, timeout};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_crowd_is_served_or_sent_away_before_it_gives_up() {
        let (desks, start) = (Desks::default(), Instant::now());
        let slow = || async {
            sleep(Duration::from_secs(2)).await;
            Ok(())
        };
        let answers = futures::future::join_all((0..500).map(|_| desks.decide(slow()))).await;
        assert_eq!(answers.iter().filter(|it| it.is_ok()).count(), 2 * DECISIONS_AT_ONCE);
        assert!(answers.iter().all(|it| matches!(it, Ok(()) | Err(Denial::Undecided(_)))));
        assert_eq!(start.elapsed(), Duration::from_secs(4));
    }

    #[tokio::test(start_paused = true)]
    async fn a_decision_outlives_its_caller_but_not_its_deadline() {
        let (desks, (done, has_ended)) = (Desks::default(), tokio::sync::oneshot::channel());
        let slow = async {
            sleep(Duration::from_secs(20)).await;
            Ok(done.send(()))
        };
        assert!(timeout(Duration::from_secs(10), desks.decide(slow)).await.is_err());
        assert!(has_ended.await.is_ok());
        assert!(matches!(desks.decide::<()>(std::future::pending()).await, Err(Denial::Undecided(_))));
        assert_eq!(desks.0.available_permits(), DECISIONS_AT_ONCE);
    }
}
