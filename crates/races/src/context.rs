//! An access to memory, and all around it that decides which others it can happen in parallel with.

use std::rc::Rc;

use frontend::construct::{HeadingId, Schedule};
use frontend::program::VariableId;
use ir::{Affine, Condition, Id, Position, VarId};

pub type ScopeId = Id<Scope>;

/// One visit to something that runs its body more than once, or alongside other code. Its level is the number of scopes
/// around it.
pub enum Scope {
    Team(Team),
    Work(Work),
    Loop(Loop),
    Task(Task),
}

#[derive(Clone)]
pub struct Team {
    /// None if it is assumed around a function with orphaned directives.
    pub heading: Option<HeadingId>,
    pub thread: Affine,
    pub size: Affine,
    pub is_league: bool,
}

/// A worksharing loop, or one section. Each of its iterations runs on only one thread of a team.
pub struct Work {
    pub heading: HeadingId,
    /// The levels of the teams that share it.
    pub teams: Vec<usize>,
    pub schedule: Option<Schedule>,
    /// Those that the directive applies to.
    pub loops: Vec<ScopeId>,
}

pub struct Loop {
    pub trip: VarId,
    /// How many iterations it has, if that is known.
    pub trips: Option<Affine>,
    pub counter: Option<(VariableId, Affine)>,
    /// The tasks that one iteration starts and that may still run in the next.
    pub outliving: Vec<ScopeId>,
}

pub struct Task {
    pub heading: HeadingId,
    /// The task or the team that creates it.
    pub parent: Option<ScopeId>,
    pub dependences: Vec<Dependence>,
    /// The siblings that have finished when it starts.
    pub predecessors: Vec<ScopeId>,
}

pub struct Dependence {
    pub writes: bool,
    /// The pointer, and if they are known the address that it starts from and the subscript.
    pub base: Option<VarId>,
    pub element: Option<(Affine, i64)>,
}

impl Dependence {
    /// Whether the two may put their tasks in order.
    pub fn may_conflict(&self, other: &Self) -> bool {
        let differ_in_base = self.base.zip(other.base).is_some_and(|(own, other)| own != other);
        let elements = self.element.as_ref().zip(other.element.as_ref());
        let differ_in_index = elements.is_some_and(|(own, other)| own.0 == other.0 && own.1 != other.1);
        (self.writes || other.writes) && !differ_in_base && !differ_in_index
    }
}

/// What must hold for control to be here.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Guard {
    pub condition: Condition,
    pub kind: GuardKind,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum GuardKind {
    /// The range of a counter or of a thread's number.
    Range,
    Branch,
    /// A branch that may let only one thread through, or none, in a way that the condition does not show.
    Selective,
    /// It marks a test that was too hard to follow, so the iterations that pass are not known.
    Approximate,
}

/// The stretch between two barriers of a team, by the barrier that it begins with.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Phase {
    pub id: usize,
    /// The iteration of each loop around that barrier in which the team passed it.
    pub trips: Vec<Affine>,
    /// When that is the latest barrier.
    pub when: Condition,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Lock {
    Atomic,
    Critical(Rc<str>),
    /// The pointer that leads to it, if that is known.
    Object(Option<VarId>),
    /// The access lies between two calls that may lock and unlock.
    Hidden,
}

/// Where an iteration is with respect to its `ordered` block.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    #[default]
    Before,
    Inside,
    After,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Context {
    /// The outermost first.
    pub scopes: Vec<ScopeId>,
    pub guards: Vec<Rc<Guard>>,
    /// For each team around, by its level: the phases that it may be in.
    pub phases: Vec<(usize, Rc<[Phase]>)>,
    /// Those that may be held.
    pub locks: Vec<Lock>,
    /// The tasks that have been created and may still be running.
    pub unfinished: Vec<ScopeId>,
    pub stage: Stage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    Read,
    Write,
    /// A read and then a write.
    Update,
    /// A construct ends by storing to the variable of a `reduction` or `lastprivate` clause.
    Combine,
}

pub struct Access {
    pub at: Position,
    pub mode: Mode,
    pub base: VarId,
    pub address: Affine,
    pub bytes: i64,
    pub context: Context,
}
