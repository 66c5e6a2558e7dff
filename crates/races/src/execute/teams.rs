//! Teams of threads, and the barriers that divide their time into phases.

use frontend::construct::HeadingId;
use ir::{Affine, Condition};

use super::{Executor, OpenRegion};
use crate::concurrency::Region;
use crate::context::{GuardKind, Lock, Phase, Scope, ScopeId, Team};
use crate::effects::Effects;
use crate::symbols::Meaning;

impl Executor<'_> {
    pub(super) fn is_in_region(&self) -> bool {
        !self.state.context.phases.is_empty()
    }

    /// The innermost, with its level.
    pub(super) fn team(&self) -> Option<(usize, ScopeId, &Team)> {
        self.open_scopes().find_map(|(level, id, scope)| {
            if let Scope::Team(team) = scope { Some((level, id, team)) } else { None }
        })
    }

    /// Whether no worksharing construct or task of the innermost team is open.
    pub(super) fn is_whole_team(&self) -> bool {
        let mut others = self.open_scopes().filter(|(_, _, scope)| !matches!(scope, Scope::Loop(_)));
        matches!(others.next(), Some((_, _, Scope::Team(_))))
    }

    /// Runs `body` as any thread of a new team. After the outermost, its accesses are searched for races.
    pub(super) fn in_team(
        &mut self,
        heading: Option<HeadingId>,
        size: Option<i64>,
        is_league: bool,
        effects: Effects,
        body: impl FnOnce(&mut Self),
    ) {
        let (level, is_outermost, outer) = (self.depth(), !self.is_in_region(), self.state.context.clone());
        let had_waited = self.state.has_waited && !is_outermost;
        if is_outermost {
            let (frames, prepared) = (self.frames.len(), self.state.memory.known_objects());
            self.region = OpenRegion { effects, frames, prepared, ..OpenRegion::default() };
        }
        let thread = match size {
            Some(..=1) => Affine::from(0),
            _ => self.symbols.fresh(Meaning::Thread, level + 1).into(),
        };
        let size = size.map_or_else(
            || self.symbols.fresh(Meaning::Opaque, level).into(),
            |size| Affine::from(size.max(1)),
        );
        let range = Condition::between(0, &thread, size.clone() - 1);
        self.in_scope(Scope::Team(Team { heading, thread, size, is_league }), |this, _| {
            this.guard(range, GuardKind::Range);
            if is_outermost {
                this.state.context.locks.clear();
            }
            this.state.has_waited = had_waited;
            this.state.context.phases.push((level, [].into()));
            this.begin_phase();
            body(this);
            this.share_memory(level, level);
        });
        (self.state.context, self.state.has_waited) = (outer, had_waited);
        if is_outermost {
            let OpenRegion { accesses, continued_phases, .. } = &std::mem::take(&mut self.region);
            let region = Region {
                program: self.program,
                symbols: &self.symbols,
                scopes: &self.scopes,
                continued_phases,
            };
            self.search.region(region, accesses);
        }
    }

    pub(super) fn barrier(&mut self) {
        let Some((_, team, _)) = self.team() else { return };
        let context = &mut self.state.context;
        self.region.hands_locks_over |= context.locks.iter().any(|lock| matches!(lock, Lock::Object(_)));
        context.unfinished.retain(|&task| task < team);
        self.state.has_waited &= context.phases.len() > 1;
        self.events.barriers += 1;
        self.begin_phase();
    }

    pub(super) fn begin_phase(&mut self) {
        let Some((level, ..)) = self.team() else { return };
        let phase = self.new_phase();
        // In a loop, what the threads see changes from one iteration to the next.
        self.share_memory(level, if phase.trips.is_empty() { level } else { self.depth() });
        self.change_phases(|phases| *phases = vec![phase]);
    }

    pub(super) fn new_phase(&mut self) -> Phase {
        let inside = self.open_scopes().take_while(|(_, _, scope)| !matches!(scope, Scope::Team(_)));
        let mut trips: Vec<_> = inside
            .filter_map(
                |(_, _, scope)| {
                    if let Scope::Loop(repeated) = scope { Some(repeated.trip.into()) } else { None }
                },
            )
            .collect();
        trips.reverse();
        self.phases += 1;
        Phase { id: self.phases, trips, when: Condition::TRUE }
    }

    /// Those of the innermost team.
    pub(super) fn change_phases(&mut self, change: impl FnOnce(&mut Vec<Phase>)) {
        if let Some((_, phases)) = self.state.context.phases.last_mut() {
            let mut changed = phases.to_vec();
            change(&mut changed);
            *phases = changed.into();
        }
    }

    fn share_memory(&mut self, level: usize, depth: usize) {
        let (memory, mut namer) = self.memory();
        namer.depth = depth;
        memory.share(level, &mut namer);
    }
}
