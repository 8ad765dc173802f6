//! Keeps the join server working under a crowd. With no limit, every answer would come after its worker had given up.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore};

use super::callers::Callers;
use super::signing::Denial;

const DECISIONS_AT_ONCE: usize = 32;
const DECISIONS_AN_ADDRESS: usize = 4;
/// A worker waits 10 s, and most of that is for the decision.
const QUEUE_TIME: Duration = Duration::from_secs(3);
const DECISION_TIME: Duration = Duration::from_secs(60);

pub(super) struct Desks {
    free: Arc<Semaphore>,
    callers: Mutex<Callers<DECISIONS_AN_ADDRESS>>,
}

impl Default for Desks {
    fn default() -> Self {
        Self { free: Arc::new(Semaphore::new(DECISIONS_AT_ONCE)), callers: Mutex::default() }
    }
}

impl Desks {
    /// A decision that has begun outlives its caller, as others may be waiting for the listing that it makes.
    pub async fn decide<T: Send + 'static>(
        &self,
        caller: IpAddr,
        decision: impl Future<Output = Result<T, Denial>> + Send + 'static,
    ) -> Result<T, Denial> {
        let Some(place) = self.callers.lock().await.admit(caller) else {
            return Err(Denial::Undecided(format!("earlier requests from {caller} are still being decided")));
        };
        let Ok(Ok(desk)) = tokio::time::timeout(QUEUE_TIME, self.free.clone().acquire_owned()).await else {
            return Err(Denial::Undecided("too many machines are joining at once".to_owned()));
        };
        let task = tokio::spawn(async move {
            let _held = (desk, place);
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

    fn caller(number: u32) -> IpAddr {
        IpAddr::from(number.to_be_bytes())
    }

    #[tokio::test(start_paused = true)]
    async fn requests_that_one_address_gives_up_on_leave_desks_for_others() {
        let desks = Desks::default();
        for _ in 0..100 {
            let _ = timeout(Duration::from_millis(1), desks.decide::<()>(caller(1), std::future::pending())).await;
        }
        assert_eq!(desks.free.available_permits(), DECISIONS_AT_ONCE - DECISIONS_AN_ADDRESS);
        assert!(desks.decide(caller(2), async { Ok(()) }).await.is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn a_crowd_is_served_or_sent_away_before_it_gives_up() {
        let (desks, start) = (Desks::default(), Instant::now());
        let slow = || async {
            sleep(Duration::from_secs(2)).await;
            Ok(())
        };
        let answers = futures::future::join_all((0..500).map(|it| desks.decide(caller(it), slow()))).await;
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
        assert!(timeout(Duration::from_secs(10), desks.decide(caller(1), slow)).await.is_err());
        assert!(has_ended.await.is_ok());
        assert!(matches!(desks.decide::<()>(caller(1), std::future::pending()).await, Err(Denial::Undecided(_))));
        assert_eq!(desks.free.available_permits(), DECISIONS_AT_ONCE);
    }
}
