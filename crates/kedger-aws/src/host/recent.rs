//! A reading that many callers share, so that no crowd of them raises the rate of calls.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::failure::Result;

/// The least time from one reading to the next.
const SPACING: Duration = Duration::from_secs(1);

struct Reading<T> {
    began: Instant,
    ended: Instant,
    outcome: Result<T>,
}

/// The last reading.
pub struct Recent<T>(Mutex<Option<Reading<T>>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Clone> Recent<T> {
    /// The outcome of a reading that began at most `age` before this call.
    pub async fn get(&self, age: Duration, read: impl Future<Output = Result<T>>) -> Result<T> {
        let asked = Instant::now();
        let mut last = self.0.lock().await;
        if let Some(Reading { began, outcome, .. }) = &*last {
            if *began + age >= asked {
                return outcome.clone();
            }
            sleep_until(*began + SPACING).await;
        }
        let began = Instant::now();
        let outcome = read.await;
        last.insert(Reading { began, ended: Instant::now(), outcome }).outcome.clone()
    }

    /// What a reading gave that ended at most `age` before this call, or is under way. It starts none.
    pub async fn lately(&self, age: Duration) -> Option<T> {
        let asked = Instant::now();
        self.0.lock().await.as_ref().filter(|it| it.ended + age >= asked)?.outcome.clone().ok()
    }

    /// After a change that the next reading must show.
    pub async fn forget(&self) {
        self.0.lock().await.take();
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_crowd_shares_one_reading_that_is_newer_than_its_calls() {
        let (recent, readings) = (Recent::default(), Cell::new(0));
        let get = || recent.get(Duration::ZERO, async { Ok(readings.replace(readings.get() + 1)) });
        assert_eq!(get().await.unwrap(), 0);
        tokio::time::advance(SPACING / 2).await;
        let answers = futures::future::try_join_all((0..500).map(|_| get())).await.unwrap();
        assert_eq!(answers, [1; 500]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_reading_that_takes_longer_than_the_age_is_still_of_use() {
        let (recent, age) = (Recent::default(), Duration::from_secs(5));
        assert_eq!(recent.lately(age).await, None);
        let slow = async {
            tokio::time::sleep(3 * age).await;
            Ok(7)
        };
        assert_eq!(tokio::join!(recent.get(Duration::ZERO, slow), recent.lately(age)).1, Some(7));
        tokio::time::advance(age).await;
        assert_eq!(recent.lately(age).await, Some(7));
        tokio::time::advance(age).await;
        assert_eq!(recent.lately(age).await, None);
    }
}
