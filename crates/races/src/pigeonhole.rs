//! A store to a place that data picks races with itself if its loop has more iterations than there are places.

use ir::{Affine, Condition, VarId};
use opt::polyhedra::Solver;

use super::concurrency::Pair;
use super::context::{GuardKind, Mode};
use super::symbols::Meaning;

/// A loop of unknown length is taken to outrun a table of at most so many bins.
const MAX_BINS: i64 = 1 << 16;

impl Pair<'_> {
    /// For an access that is paired with itself, such as `count[key[i] % 16]++`.
    pub fn outnumbers_its_places(&self, solver: impl FnOnce() -> Solver) -> bool {
        self.too_far_apart()
            .is_some_and(|spread| solver().is_satisfiable(&spread).is_ok_and(|has_room| !has_room))
    }

    /// When two of its addresses leave room between them for all the iterations.
    fn too_far_apart(&self) -> Option<Condition> {
        let (access, symbols) = (self.ends[0], self.region.symbols);
        let &[shared] = &self.work(0)?.1.loops[..] else { return None };
        let trips = self.region.as_loop(shared)?.trips.as_ref()?.as_constant();
        // A plain store may as well fill a ring or a hash table that is large enough.
        if trips.is_none() && access.mode != Mode::Update {
            return None;
        }
        let varies = |id: &VarId| self.prime(*id).is_some();
        let keys: Vec<_> = access.address.vars().into_iter().filter(varies).collect();
        let is_key = |&id: &VarId| {
            symbols.is_data(id, self.level) && !symbols[id].is_per_thread && !symbols[id].is_pointer
        };
        let mut branches = access.context.guards.iter().filter(|guard| guard.kind != GuardKind::Range);
        if keys.is_empty()
            || !keys.iter().all(is_key)
            || branches.any(|guard| guard.condition.vars().iter().any(varies))
        {
            return None;
        }
        let bytes =
            keys.iter().filter(|&&id| matches!(symbols[id].meaning, Meaning::Loaded { is_byte: true, .. }));
        let ranges = bytes.map(|&id| Condition::between(0, &Affine::from(id), i64::from(u8::MAX)));
        // The length of an array says nothing against a loop that may be no longer.
        let known = Condition::all(ranges.chain(symbols.limits(&access.address).filter(|_| trips.is_some())));
        let room = (trips.unwrap_or(MAX_BINS + 1) - 1).checked_mul(access.bytes).filter(|&room| room > 0)?;
        let is_far = Condition::at_most(room, access.address.clone() - self.primed(&access.address));
        Some(Condition::all([known.substitute(&|id| self.prime(id)), known, is_far]))
    }
}
