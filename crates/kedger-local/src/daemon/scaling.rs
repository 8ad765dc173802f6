//! Decides what a group launches, and when. Pure.

use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A failure this long after the last pause starts a new count.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(20);

/// The zone of each machine to launch: always one with the fewest. A surplus is left running.
pub(super) fn zones_to_launch<'a>(zones: &'a [String], desired: u32, occupied: &[&str]) -> Vec<&'a str> {
    let mut counts: Vec<(&str, usize)> =
        zones.iter().map(|zone| (zone.as_str(), occupied.iter().filter(|it| *it == zone).count())).collect();
    let next = |_| {
        let (zone, count) = counts.iter_mut().min_by_key(|(_, count)| *count)?;
        *count += 1;
        Some(*zone)
    };
    (occupied.len()..desired as usize).map_while(next).collect()
}

/// A group's recent failures.
#[derive(Debug)]
pub(super) struct Backoff {
    pub error: String,
    pause: Duration,
    until: Instant,
}

impl Backoff {
    /// Failures within one pause count once, since a group launches its machines together.
    pub(super) fn after(previous: Option<&Self>, error: String, now: Instant) -> Self {
        let pause = match previous {
            Some(previous) if now < previous.until => return Self { error, ..*previous },
            Some(previous) if now < previous.until + FORGOTTEN_AFTER => (previous.pause * 2).min(LONGEST_PAUSE),
            _ => FIRST_PAUSE,
        };
        Self { error, pause, until: now + pause }
    }

    pub(super) fn is_over(&self, now: Instant) -> bool {
        now >= self.until
    }

    /// Whether the failure is recent enough to explain a shortage.
    pub(super) fn is_recent(&self, now: Instant) -> bool {
        now < self.until + FORGOTTEN_AFTER
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn launches_fill_the_group_evenly_and_once(
            desired in 0u32..12,
            mut occupied in prop::collection::vec(prop::sample::select(vec!["a", "b", "c", "former"]), 0..8),
        ) {
            let zones = ["a", "b", "c"].map(String::from);
            let before = occupied.len();
            let launched = zones_to_launch(&zones, desired, &occupied);
            occupied.extend(&launched);
            prop_assert_eq!(occupied.len(), before.max(desired as usize));
            let count = |zone: &str| occupied.iter().filter(|it| **it == zone).count();
            for zone in launched {
                prop_assert!(zones.iter().all(|other| count(zone) <= count(other) + 1));
            }
            prop_assert!(zones_to_launch(&zones, desired, &occupied).is_empty());
        }
    }

    #[test]
    fn pauses_double_up_to_a_limit_and_are_forgotten() {
        let mut backoff = Backoff::after(None, "first".into(), Instant::now());
        let together = Backoff::after(Some(&backoff), "second".into(), backoff.until - FIRST_PAUSE / 2);
        assert_eq!((together.until, together.error.as_str()), (backoff.until, "second"));
        let mut pauses = Vec::new();
        for _ in 0..8 {
            assert!(backoff.is_over(backoff.until) && !backoff.is_over(backoff.until - FIRST_PAUSE));
            backoff = Backoff::after(Some(&backoff), String::new(), backoff.until);
            pauses.push(backoff.pause.as_millis());
        }
        assert_eq!(pauses, [500, 1000, 2000, 4000, 8000, 16000, 30000, 30000]);
        assert_eq!(Backoff::after(Some(&backoff), String::new(), backoff.until + FORGOTTEN_AFTER).pause, FIRST_PAUSE);
    }
}
