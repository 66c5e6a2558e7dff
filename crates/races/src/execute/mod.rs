//! Symbolic execution of one thread, which stands for all. It notes each access in a region with its context.
//!
//! A loop's body runs once, for a symbolic iteration. A task runs where it is created.

mod branches;
mod calls;
mod constructs;
mod expressions;
mod loops;
mod tasks;
mod teams;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use frontend::program::{Expr, FunctionId, Program, Scalar, Stmt, Storage, VariableId};
use ir::{Affine, Arena, Position, VarId};

use super::Findings;
use super::context::{Access, Context, Scope, ScopeId};
use super::effects::{Effects, Summaries};
use super::memory::{Memory, Namer, Target};
use super::search::Search;
use super::symbols::{Meaning, Symbols};
use branches::Jump;
use loops::Associated;

/// How many statements and expressions are run for one file, and parts of a state are copied.
/// Calls are no longer followed after half of them.
const MAX_STEPS: usize = 2_000_000;

/// What differs between the paths through a branch.
#[derive(Clone, Default)]
struct State {
    context: Context,
    memory: Memory,
    /// The tasks that this path has created.
    created: BTreeSet<ScopeId>,
    is_unreachable: bool,
    /// Whether the thread may have waited for another since the last barrier, by means that are not followed.
    has_waited: bool,
}

/// One call of a function.
struct Frame {
    function: FunctionId,
    /// The objects of its variables, and of those that a clause has given a private copy.
    bindings: BTreeMap<VariableId, VarId>,
}

/// Counts of what has been executed, which tell a loop what its body holds.
#[derive(Clone, Copy, Default)]
struct Events {
    /// Reads of shared memory that are atomic or volatile, or made under a lock.
    synchronized_reads: usize,
    flushes: usize,
    task_waits: usize,
    barriers: usize,
    stops: usize,
}

/// What lasts for the outermost region.
#[derive(Default)]
struct OpenRegion {
    accesses: Vec<Access>,
    effects: Effects,
    /// How many calls were open when it began, and the objects that the code before it has stored to.
    frames: usize,
    prepared: BTreeSet<VarId>,
    continued_phases: HashMap<usize, usize>,
    /// Whether a lock has been held across a barrier. Taking one is then a way to wait for its holder.
    hands_locks_over: bool,
    /// How many accesses there were at the last call that may have taken a lock.
    last_unknown_call: Option<usize>,
}

pub struct Executor<'a> {
    program: &'a Program,
    summaries: &'a Summaries<'a>,
    search: Search,
    protected: BTreeSet<Position>,
    symbols: Symbols,
    scopes: Arena<Scope>,
    statics: BTreeMap<VariableId, VarId>,
    frames: Vec<Frame>,
    state: State,
    /// The states that are on their way to the end of a loop, a switch or a function.
    jumps: Vec<(Jump, State)>,
    region: OpenRegion,
    events: Events,
    /// The loops to come that a directive applies to.
    associated: Option<Associated<'a>>,
    /// What `omp_set_num_threads` has been given.
    team_size: Option<i64>,
    /// Whether accesses go unnoted for now.
    is_quiet: bool,
    is_peeling: bool,
    phases: usize,
    steps: usize,
    /// How often each function has been entered from outside a region.
    entries: HashMap<FunctionId, usize>,
}

impl<'a> Executor<'a> {
    pub fn new(program: &'a Program, summaries: &'a Summaries<'a>) -> Self {
        let mut symbols = Symbols::default();
        let lasting = program.variables.ids_where(|variable| variable.storage != Storage::Automatic);
        Self {
            program,
            summaries,
            search: Search::default(),
            protected: BTreeSet::new(),
            statics: lasting.map(|id| (id, symbols.fresh(Meaning::Object(Some(id)), 0))).collect(),
            symbols,
            scopes: Arena::default(),
            frames: vec![],
            state: State::default(),
            jumps: vec![],
            region: OpenRegion::default(),
            events: Events::default(),
            associated: None,
            team_size: None,
            is_quiet: false,
            is_peeling: false,
            phases: 0,
            steps: 0,
            entries: HashMap::new(),
        }
    }

    pub fn into_findings(self) -> Findings {
        Findings { races: self.search.into_races(), protected: self.protected }
    }

    pub fn has_entered(&self, function: FunctionId) -> bool {
        self.entries.contains_key(&function)
    }

    /// Runs a function for unknown arguments.
    pub fn run_from(&mut self, id: FunctionId) {
        let (program, function, effects) = (self.program, &self.program.functions[id], self.summaries.of(id));
        (self.state, self.team_size) = (State::default(), None);
        if !function.is_main {
            self.clobber_all(Target::Mutable, Scalar::ALL);
        }
        let arguments = function
            .parameters
            .iter()
            .map(|&parameter| self.unknown(program.variables[parameter].scalar, false))
            .collect();
        if !function.is_main && (effects.shares_work || effects.has_orphaned_tasks) {
            self.in_team(None, None, false, effects.clone(), |this| drop(this.inline(id, arguments)));
        } else {
            self.inline(id, arguments);
        }
    }

    fn statement(&mut self, stmt: &'a Stmt) {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.state.is_unreachable && !may_hold_label(stmt) {
            self.state.is_unreachable = true;
            return;
        }
        match stmt {
            Stmt::Expr(expr) => self.for_effect(expr),
            Stmt::Block(all) => all.iter().for_each(|inner| self.statement(inner)),
            Stmt::Declare(variable) => _ = self.declare(*variable),
            Stmt::If(test, branches) => self.if_statement(test, branches),
            Stmt::Loop(repeated) => self.loop_statement(repeated),
            Stmt::Switch(value, arms) => self.switch(value, arms),
            Stmt::Break => self.jump(Jump::Break),
            Stmt::Continue => self.jump(Jump::Continue),
            Stmt::Return(value) => {
                let value = value.as_ref().map(|value| self.value(value));
                self.jump(Jump::Return(value.unwrap_or_default()));
            }
            Stmt::Stop => (self.state.is_unreachable, self.events.stops) = (true, self.events.stops + 1),
            Stmt::Goto(label) => self.jump(Jump::Goto(*label)),
            Stmt::Label(label) => self.label(*label),
            Stmt::Reentry => self.reentry(),
            Stmt::Construct(construct) => self.construct(construct),
            Stmt::Barrier => self.barrier(),
            Stmt::Flush => self.events.flushes += 1,
            Stmt::TaskWait(dependences) => self.task_wait(dependences),
        }
    }

    fn label(&mut self, label: usize) {
        if self.land(0, &Jump::Goto(label)) {
            self.leave_closed_scopes();
        }
    }

    fn leave_closed_scopes(&mut self) {
        self.steps += self.state.memory.size() / 4;
        let (memory, mut namer) = self.memory();
        memory.leave(&mut namer);
    }

    /// The jumps to here are not followed, so all is forgotten that the function may change.
    fn reentry(&mut self) {
        let body = self.frames.last().and_then(|frame| self.program.functions[frame.function].body.as_ref());
        let effects = body.map(|body| self.summaries.of_statement(body)).unwrap_or_default();
        self.clobber(&effects);
        (self.state.is_unreachable, self.state.has_waited) = (false, true);
    }

    fn depth(&self) -> usize {
        self.state.context.scopes.len()
    }

    /// Runs `body` in a new scope.
    fn in_scope(&mut self, scope: Scope, body: impl FnOnce(&mut Self, ScopeId)) {
        let (id, guards) = (self.scopes.add(scope), self.state.context.guards.len());
        self.state.context.scopes.push(id);
        body(self, id);
        self.state.context.scopes.pop();
        self.state.context.guards.truncate(guards);
        self.state.is_unreachable = false;
        self.leave_closed_scopes();
    }

    /// The open scopes with their levels, the innermost first.
    fn open_scopes(&self) -> impl Iterator<Item = (usize, ScopeId, &Scope)> {
        self.state.context.scopes.iter().enumerate().rev().map(|(level, &id)| (level, id, &self.scopes[id]))
    }

    fn memory(&mut self) -> (&mut Memory, Namer<'_>) {
        let namer = Namer {
            depth: self.depth(),
            symbols: &mut self.symbols,
            program: self.program,
            summaries: self.summaries,
        };
        (&mut self.state.memory, namer)
    }

    fn bindings(&mut self) -> &mut BTreeMap<VariableId, VarId> {
        &mut self.frames.last_mut().expect("a function is running").bindings
    }

    fn declare(&mut self, variable: VariableId) -> VarId {
        let object = self.symbols.fresh(Meaning::Object(Some(variable)), self.depth());
        self.bindings().insert(variable, object);
        object
    }

    fn bound_object(&self, variable: VariableId) -> Option<VarId> {
        self.frames
            .last()
            .and_then(|frame| frame.bindings.get(&variable))
            .or(self.statics.get(&variable))
            .copied()
    }

    fn object(&mut self, variable: VariableId) -> VarId {
        self.bound_object(variable).unwrap_or_else(|| self.declare(variable))
    }

    /// Gives a scalar variable a value, without an access.
    fn assign(&mut self, variable: VariableId, value: Affine) {
        let (object, scalar) = (self.object(variable), self.program.variables[variable].scalar);
        let (memory, mut namer) = self.memory();
        scalar
            .into_iter()
            .for_each(|scalar| memory.store(object.into(), object, scalar, value.clone(), &mut namer));
    }

    /// The value of a scalar variable, without an access.
    fn value_of(&mut self, variable: VariableId) -> Option<Affine> {
        let (object, scalar) = (self.object(variable), self.program.variables[variable].scalar?);
        let (memory, mut namer) = self.memory();
        Some(memory.load(&object.into(), object, scalar, false, &mut namer))
    }

    fn quietly(&mut self, expr: &'a Expr) -> Affine {
        let was_quiet = std::mem::replace(&mut self.is_quiet, true);
        let value = self.value(expr);
        self.is_quiet = was_quiet;
        value
    }

    fn clobber_object(&mut self, base: VarId, is_per_thread: bool) {
        let known = self.symbols.variable(base).and_then(|variable| self.program.variables[variable].scalar);
        let (memory, mut namer) = self.memory();
        for scalar in Scalar::ALL.into_iter().filter(|&scalar| known.is_none_or(|known| known == scalar)) {
            memory.clobber(Target::Object(base), scalar, is_per_thread, &mut namer);
        }
    }

    fn clobber_variable(&mut self, variable: VariableId) {
        // A callee writes the static variable itself, and no private copy.
        let objects = [self.bound_object(variable), self.statics.get(&variable).copied()];
        objects.into_iter().flatten().for_each(|object| self.clobber_object(object, false));
    }

    fn clobber(&mut self, effects: &Effects) {
        self.steps += effects.variables.len();
        effects.variables.iter().for_each(|&variable| self.clobber_variable(variable));
        self.clobber_all(Target::Addressed, effects.indirect.iter().copied());
        self.clobber_all(Target::Exported, Scalar::ALL.into_iter().filter(|_| effects.calls_unknown));
    }

    fn clobber_all(&mut self, target: Target, scalars: impl IntoIterator<Item = Scalar>) {
        for scalar in scalars {
            self.steps += self.state.memory.size();
            let (memory, mut namer) = self.memory();
            memory.clobber(target, scalar, false, &mut namer);
        }
    }

    fn copy_of_state(&mut self) -> State {
        self.steps += self.state.memory.size() + self.state.context.guards.len();
        self.state.clone()
    }
}

fn may_hold_label(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Label(_) | Stmt::Reentry | Stmt::Block(_))
}
