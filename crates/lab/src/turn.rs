//! Booting clusters starve each other on a small host, so their tests take turns.

use std::sync::{Condvar, Mutex, PoisonError};

/// A test waits for about half of its time, so two fill the host.
const PLACES: usize = 2;

pub(crate) static HOST: Places = Places::new();

pub(crate) struct Places {
    free: Mutex<usize>,
    freed: Condvar,
}

/// Its places are free again when it is dropped.
pub(crate) struct Turn<'a> {
    places: &'a Places,
    count: usize,
}

impl Places {
    const fn new() -> Self {
        Self { free: Mutex::new(PLACES), freed: Condvar::new() }
    }

    pub fn take_one(&self) -> Turn<'_> {
        self.take(1)
    }

    pub fn take_all(&self) -> Turn<'_> {
        self.take(PLACES)
    }

    fn take(&self, count: usize) -> Turn<'_> {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        *self.freed.wait_while(free, |free| *free < count).unwrap_or_else(PoisonError::into_inner) -= count;
        Turn { places: self, count }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *self.places.free.lock().unwrap_or_else(PoisonError::into_inner) += self.count;
        self.places.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn two_share_the_host_and_whoever_takes_all_is_alone() {
        let (places, inside) = (&Places::new(), &AtomicUsize::new(0));
        drop([places.take_one(), places.take_one()]);
        std::thread::scope(|scope| {
            for count in [1, 1, 1, PLACES, PLACES] {
                scope.spawn(move || {
                    for _ in 0..200 {
                        let _turn = places.take(count);
                        assert!(inside.fetch_add(count, SeqCst) + count <= PLACES);
                        std::thread::yield_now();
                        inside.fetch_sub(count, SeqCst);
                    }
                });
            }
        });
    }
}
