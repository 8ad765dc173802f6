//! A reading that many callers share, so that no crowd of them raises the rate of calls.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::failure::Result;

/// The least time from one reading to the next.
const SPACING: Duration = Duration::from_secs(1);
/// A reading is fresh for four times as long as it took, within these bounds, so that a slow one is of use too.
const LEAST_FRESH: Duration = Duration::from_secs(5);
const MOST_FRESH: Duration = Duration::from_secs(60);

struct Reading<T> {
    began: Instant,
    outcome: Result<T>,
}

/// The last reading.
pub struct Recent<T> {
    /// Held while a reading is under way.
    last: Mutex<Option<Reading<T>>>,
    /// The last that succeeded, and until when it is fresh.
    fresh: Mutex<Option<(T, Instant)>>,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { last: Mutex::new(None), fresh: Mutex::new(None) }
    }
}

impl<T: Clone> Recent<T> {
    /// The outcome of a reading that began at most `age` before this call.
    pub async fn get(&self, age: Duration, read: impl Future<Output = Result<T>>) -> Result<T> {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        if let Some(Reading { began, outcome }) = &*last {
            if *began + age >= asked {
                return outcome.clone();
            }
            sleep_until(*began + SPACING).await;
        }
        let began = Instant::now();
        let outcome = read.await;
        if let Ok(value) = &outcome {
            let until = Instant::now() + (4 * began.elapsed()).clamp(LEAST_FRESH, MOST_FRESH);
            *self.fresh.lock().await = Some((value.clone(), until));
        }
        last.insert(Reading { began, outcome }).outcome.clone()
    }

    /// What `pick` finds in a fresh reading, or else in one that is under way. It starts none.
    pub async fn find<U>(&self, pick: impl Fn(&T) -> Option<U>) -> Option<U> {
        let glance = || async { pick(&self.fresh.lock().await.as_ref().filter(|it| it.1 >= Instant::now())?.0) };
        if let Some(found) = glance().await {
            return Some(found);
        }
        drop(self.last.lock().await);
        glance().await
    }

    /// After a change that the next reading must show.
    pub async fn forget(&self) {
        self.last.lock().await.take();
        self.fresh.lock().await.take();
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

    async fn read_for(recent: &Recent<u64>, seconds: u64) {
        let read = async {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            Ok(seconds)
        };
        recent.get(Duration::ZERO, read).await.unwrap();
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_reading_is_fresh_for_longer() {
        for (takes, fresh_for) in [(1, 5), (10, 40), (25, 60)] {
            let recent = Recent::default();
            let find = || recent.find(|it| Some(*it));
            assert_eq!(find().await, None);
            assert_eq!(tokio::join!(read_for(&recent, takes), find()).1, Some(takes));
            tokio::time::advance(Duration::from_secs(fresh_for)).await;
            assert_eq!(find().await, Some(takes));
            tokio::time::advance(Duration::from_secs(1)).await;
            assert_eq!(find().await, None);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn what_a_fresh_reading_has_does_not_wait_for_the_next() {
        let recent = Recent::default();
        read_for(&recent, 1).await;
        let (recent, start) = (&recent, Instant::now());
        let find = |wanted| async move {
            recent.find(|it| (*it == wanted).then_some(())).await.map(|()| start.elapsed().as_secs())
        };
        assert_eq!(tokio::join!(read_for(recent, 3), find(1), find(3)), ((), Some(0), Some(3)));
    }
}
