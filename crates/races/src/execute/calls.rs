//! Calls. A function of the file is run in place, so its accesses count as its caller's.

use std::collections::BTreeMap;

use frontend::program::{Callee, FunctionId, Scalar};
use ir::Affine;
use itertools::Itertools;

use super::branches::Jump;
use super::{Executor, Frame, MAX_STEPS};
use crate::context::{Lock, Scope};
use crate::effects::Effects;
use crate::symbols::Meaning;

const MAX_CALL_DEPTH: usize = 12;
/// The regions of a function are checked for so many of its calls.
const MAX_ENTRIES: usize = 3;

impl Executor<'_> {
    pub(super) fn call(&mut self, callee: Callee, arguments: Vec<Affine>, result: Option<Scalar>) -> Affine {
        let pointers = arguments.iter().filter_map(|argument| self.symbols.base(argument)).collect_vec();
        let has_own_arguments = arguments.iter().any(|argument| self.symbols.is_per_thread(argument));
        let lock = Lock::Object(arguments.first().and_then(|pointer| self.symbols.base(pointer)));
        match callee {
            Callee::Defined(function) if self.should_inline(function) => {
                return self.inline(function, arguments);
            }
            Callee::Defined(function) => {
                let effects = self.summaries.of(function);
                self.clobber(effects);
                // A recursive call is taken to leave locks and tasks as it found them.
                let is_recursive = self.frames.iter().any(|frame| frame.function == function);
                self.state.has_waited |= !is_recursive || effects.has_barrier;
            }
            Callee::Unknown => self.clobber(&Effects::unknown()),
            Callee::Library => {
                pointers.into_iter().for_each(|base| self.clobber_object(base, has_own_arguments));
                return self.unknown(result, has_own_arguments);
            }
            Callee::Allocate => return self.symbols.fresh(Meaning::Object(None), self.depth()).into(),
            Callee::ThreadNumber | Callee::TeamSize | Callee::TeamNumber | Callee::LeagueSize => {
                return self.ask_team(callee);
            }
            Callee::SetTeamSize => self.team_size = arguments.first().and_then(Affine::as_constant),
            Callee::Identity => {}
            Callee::Acquire => {
                self.state.has_waited |= self.region.hands_locks_over;
                self.state.context.locks.push(lock);
            }
            Callee::Release => {
                let locks = &mut self.state.context.locks;
                let held = locks.iter().rposition(|own| *own == lock);
                match held.or_else(|| locks.iter().rposition(|own| matches!(own, Lock::Object(_)))) {
                    Some(place) => drop(locks.remove(place)),
                    None => self.region.hands_locks_over = true,
                }
            }
            Callee::Wait => self.state.has_waited = true,
        }
        // Only a function of plain numbers is trusted not to ask which thread calls it.
        self.unknown(result, has_own_arguments || arguments.is_empty() || !pointers.is_empty())
    }

    fn should_inline(&self, function: FunctionId) -> bool {
        let effects = self.summaries.of(function);
        let is_new = self.entries.get(&function).is_none_or(|&count| count < MAX_ENTRIES);
        // What serial code stores may settle a branch or a pointer in a region, but the regions come first.
        let is_wanted = self.is_in_region() || is_new && (effects.forks || self.steps < MAX_STEPS / 16);
        // One level of recursion shows what two of its tasks share.
        let repeats = usize::from(effects.has_orphaned_tasks && self.is_in_region());
        is_wanted
            && self.program.functions[function].body.is_some()
            && self.steps < MAX_STEPS / 2
            && self.frames.len() < MAX_CALL_DEPTH
            && self.frames.iter().filter(|frame| frame.function == function).count() <= repeats
    }

    pub(super) fn inline(&mut self, id: FunctionId, arguments: Vec<Affine>) -> Affine {
        let function = &self.program.functions[id];
        *self.entries.entry(id).or_default() += usize::from(!self.is_in_region());
        let (guards, outer_jumps, stops) =
            (self.state.context.guards.clone(), std::mem::take(&mut self.jumps), self.events.stops);
        let associated = self.associated.take();
        self.frames.push(Frame { function: id, bindings: BTreeMap::new() });
        for (&parameter, argument) in function.parameters.iter().zip(arguments) {
            self.assign(parameter, argument);
        }
        function.body.iter().for_each(|body| self.statement(body));
        let mut result = Affine::default();
        for (jump, state) in std::mem::replace(&mut self.jumps, outer_jumps).into_iter().rev() {
            let is_inside_loop = state.context.scopes.len() > self.depth();
            let later = self.join(state);
            let Jump::Return(mut value) = jump else { continue };
            if is_inside_loop {
                let is_per_thread = self.symbols.is_per_thread(&value);
                value = self.unknown(None, is_per_thread);
            }
            result = self.symbols.select(&later, result, value);
        }
        (self.state.context.guards, self.events.stops, self.associated) = (guards, stops, associated);
        self.events.stops += usize::from(self.state.is_unreachable);
        for object in self.frames.pop().into_iter().flat_map(|frame| frame.bindings.into_values()) {
            self.state.memory.free(object);
        }
        self.leave_closed_scopes();
        result
    }

    fn ask_team(&mut self, question: Callee) -> Affine {
        let of_league = matches!(question, Callee::TeamNumber | Callee::LeagueSize);
        let is_size = matches!(question, Callee::TeamSize | Callee::LeagueSize);
        let answer = self.open_scopes().find_map(|(_, _, scope)| match scope {
            Scope::Team(team) if team.is_league == of_league => {
                Some(Some(if is_size { &team.size } else { &team.thread }.clone()))
            }
            // Any thread may run a task.
            Scope::Task(_) if question == Callee::ThreadNumber => Some(None),
            _ => None,
        });
        answer.flatten().unwrap_or_else(|| self.unknown(None, true))
    }

    /// A function of another file that is called for its effects may hold a barrier, or take or release a lock.
    pub(super) fn may_synchronize(&mut self) {
        let count = self.region.accesses.len();
        if let Some(first) = self.region.last_unknown_call.replace(count) {
            self.region
                .accesses
                .iter_mut()
                .skip(first)
                .for_each(|access| access.context.locks.push(Lock::Hidden));
        }
        if self.is_whole_team() && !self.may_be_some_threads() {
            self.begin_phase();
        }
    }
}
