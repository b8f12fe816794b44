//! A bound on how much goes on at once, which the busiest cannot use to shut out the rest.
//!
//! Anyone may take the ordinary slots, all of them if nobody else wants any. A few spare ones lie
//! beyond those, for whoever holds little.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A slot is held by a member `M` of a group `G`, such as one key's use of one bot.
pub struct Slots<G, M> {
    ordinary: usize,
    spare: usize,
    held: Mutex<Held<G, M>>,
}

struct Held<G, M> {
    ordinary: usize,
    spare: usize,
    groups: HashMap<G, Group<M>>,
}

struct Group<M> {
    spare: usize,
    members: HashMap<M, usize>,
}

pub struct Slot<G: Copy + Hash + Eq, M: Copy + Hash + Eq> {
    slots: Arc<Slots<G, M>>,
    holder: (G, M),
    is_spare: bool,
}

impl<G: Copy + Hash + Eq, M: Copy + Hash + Eq> Slots<G, M> {
    pub fn new(ordinary: usize, spare: usize) -> Arc<Self> {
        let held = Held { ordinary: 0, spare: 0, groups: HashMap::new() };
        Arc::new(Self { ordinary, spare, held: Mutex::new(held) })
    }

    pub fn take(self: &Arc<Self>, group: G, member: M) -> Option<Slot<G, M>> {
        let mut held = self.held();
        let is_spare = held.ordinary >= self.ordinary;
        if is_spare && !self.has_spare_for(&held, group, member) {
            return None;
        }
        *(if is_spare { &mut held.spare } else { &mut held.ordinary }) += 1;
        let own = held.groups.entry(group).or_insert(Group { spare: 0, members: HashMap::new() });
        own.spare += usize::from(is_spare);
        *own.members.entry(member).or_default() += 1;
        Some(Slot { slots: Arc::clone(self), holder: (group, member), is_spare })
    }

    pub fn has_room_for(&self, group: G, member: M) -> bool {
        let held = self.held();
        held.ordinary < self.ordinary || self.has_spare_for(&held, group, member)
    }

    /// The groups in which `member` would get no spare slot. `None` if nobody would.
    pub fn busy_groups(&self, member: M) -> Option<Vec<G>> {
        let held = self.held();
        let busy = held.groups.keys().filter(|group| !self.has_spare_for(&held, **group, member));
        (held.spare < self.spare).then(|| busy.copied().collect())
    }

    pub fn holds_spare(&self, group: G) -> bool {
        self.held().groups.get(&group).is_some_and(|group| group.spare > 0)
    }

    pub fn ordinary(&self) -> usize {
        self.ordinary
    }

    pub fn free(&self) -> usize {
        self.ordinary - self.held().ordinary
    }

    pub fn taken(&self) -> usize {
        let held = self.held();
        held.ordinary + held.spare
    }

    fn has_spare_for(&self, held: &Held<G, M>, group: G, member: M) -> bool {
        let holds_little = |group: &Group<M>| {
            let own = group.members.get(&member).copied().unwrap_or(0);
            own < self.spare.div_ceil(4) && group.spare < self.spare.div_ceil(2)
        };
        held.spare < self.spare && held.groups.get(&group).is_none_or(holds_little)
    }

    fn held(&self) -> MutexGuard<'_, Held<G, M>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<G: Copy + Hash + Eq, M: Copy + Hash + Eq> Drop for Slot<G, M> {
    fn drop(&mut self) {
        let (mut held, (group, member)) = (self.slots.held(), self.holder);
        *(if self.is_spare { &mut held.spare } else { &mut held.ordinary }) -= 1;
        let Some(own) = held.groups.get_mut(&group) else { return };
        own.spare -= usize::from(self.is_spare);
        own.members.entry(member).and_modify(|count| *count -= 1);
        own.members.retain(|_, count| *count > 0);
        if own.members.is_empty() {
            held.groups.remove(&group);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_group_may_fill_the_ordinary_slots_and_never_the_spare_ones() {
        let slots = Slots::new(4, 2);
        let mut held = Vec::from_iter((0..9).filter_map(|_| slots.take("busy", 0)));
        assert_eq!(held.len(), 4);
        held.extend((1..9).filter_map(|key| slots.take("busy", key)));
        assert_eq!((held.len(), slots.busy_groups(0)), (5, Some(vec!["busy"])));
        held.extend(slots.take("quiet", 0));
        assert_eq!((slots.taken(), slots.busy_groups(0)), (6, None));
        held.clear();
        assert_eq!((slots.free(), slots.busy_groups(0)), (4, Some(Vec::new())));
    }
}
