//! Anyone in the cluster's network can call the join server, so no one address may fill its queue.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, Weak};

/// Gives each address up to `PLACES` at a time.
#[derive(Default)]
pub(super) struct Callers<const PLACES: usize>(BTreeMap<IpAddr, Weak<()>>);

impl<const PLACES: usize> Callers<PLACES> {
    /// One more place, which is free again when it is dropped.
    pub fn admit(&mut self, address: IpAddr) -> Option<Arc<()>> {
        self.0.retain(|_, places| places.strong_count() > 0);
        let place = self.0.get(&address).and_then(Weak::upgrade).unwrap_or_default();
        self.0.insert(address, Arc::downgrade(&place));
        (Arc::strong_count(&place) <= PLACES).then_some(place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_from_one_address_keeps_no_other_out() {
        let (mut callers, flood) = (Callers::<32>::default(), IpAddr::from([10, 0, 0, 1]));
        let mut held = Vec::from_iter((0..1000).filter_map(|_| callers.admit(flood)));
        assert_eq!(held.len(), 32);
        assert!(callers.admit([10, 0, 0, 2].into()).is_some());
        held.pop();
        assert!(callers.admit(flood).is_some());
    }
}
