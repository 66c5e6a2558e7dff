//! A nest: its variables, its arrays, and the tree of its loops and assignments.

use super::{Access, Affine, Arena, Condition, Errno, Expr, ExprKind, Id, Type};

pub type VarId = Id<Var>;
pub type ArrayId = Id<Array>;

/// A byte offset in the preprocessed text. The front end maps it to a file, line and column.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub u32);

/// One loop with all that is inside it, or several adjacent ones.
#[derive(Debug, Clone, Default)]
pub struct Nest {
    pub vars: Arena<Var>,
    pub arrays: Arena<Array>,
    pub body: Vec<Node>,
    /// What must hold at run time for the canonical form to mean what the C means.
    pub assumptions: Vec<Assumption>,
    /// Under `-fwrapv`.
    pub signed_overflow_wraps: bool,
}

/// How the code around the nest reaches a value. It is C text, so that a later pass can name a
/// struct's member or a row's length as well as a variable.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub text: String,
    /// Whether a store through a pointer might change it.
    pub addressable: bool,
}

/// An integer or real that no assignment in the nest changes.
#[derive(Debug, Clone)]
pub struct Var {
    pub name: String,
    pub ty: Type,
    pub kind: VarKind,
}

#[derive(Debug, Clone)]
pub enum VarKind {
    /// Set before the nest begins.
    Input(Origin),
    /// Computed from inputs on entry, by an expression that cannot trap.
    Derived(Expr),
    /// The counter of one loop. `result` is the scalar that must hold its last value afterwards.
    Counter { result: Option<ArrayId> },
}

/// Storage that the nest reads or writes. An assigned scalar is an array without subscripts.
#[derive(Debug, Clone)]
pub struct Array {
    pub name: String,
    pub element: Type,
    /// The length of each dimension after the first.
    pub extents: Vec<Affine>,
    pub kind: ArrayKind,
    /// Whether it stands for nothing that the user declared.
    pub made_up: bool,
}

#[derive(Debug, Clone)]
pub enum ArrayKind {
    /// An array that is declared as one, and so overlaps no other such.
    Object(Origin),
    /// Whatever a pointer reaches. An `exclusive` one is a `restrict` parameter that is never reassigned.
    Pointer { origin: Origin, parameter: bool, exclusive: bool },
    /// A scalar of the code around the nest. It is `live` if that code may read it afterwards.
    Scalar { origin: Origin, live: bool },
    /// A scalar that no code outside sees. In canonical form it has a cell for each value of
    /// `counters`, and how many of those cells exist at once is decided after scheduling.
    Private { counters: Vec<VarId> },
}

#[derive(Debug, Clone)]
pub enum Node {
    Loop(Loop),
    If { condition: Expr, then: Vec<Node>, otherwise: Vec<Node>, at: Position },
    Assign(Assign),
}

/// `for (counter = start; condition; counter += step) body`.
#[derive(Debug, Clone)]
pub struct Loop {
    pub counter: VarId,
    pub start: Expr,
    pub condition: Expr,
    pub step: i64,
    pub body: Vec<Node>,
    pub at: Position,
}

/// `if (guard) target = value`.
#[derive(Debug, Clone)]
pub struct Assign {
    pub guard: Option<Expr>,
    pub target: Access,
    pub value: Expr,
}

/// `holds` for all values of the counters that satisfy `within`.
#[derive(Debug, Clone)]
pub struct Assumption {
    pub within: Condition,
    pub holds: Condition,
    /// The same in the user's terms.
    pub description: String,
    pub at: Position,
}

impl Nest {
    pub fn is_counter(&self, var: VarId) -> bool {
        matches!(self.vars[var].kind, VarKind::Counter { .. })
    }

    pub fn counters_in(&self, condition: &Condition) -> Vec<VarId> {
        self.vars.ids().filter(|&var| self.is_counter(var) && condition.mentions(var)).collect()
    }

    pub fn load(&self, access: Access) -> Expr {
        let element = self.arrays[access.array].element;
        Expr::new(ExprKind::Load(access), element)
    }

    pub fn add_counter(&mut self, name: impl Into<String>) -> VarId {
        self.vars.add(Var { name: name.into(), ty: Type::LONG, kind: VarKind::Counter { result: None } })
    }

    pub fn add_private(&mut self, name: impl Into<String>, element: Type, counters: Vec<VarId>) -> ArrayId {
        self.arrays.add(Array {
            name: name.into(),
            element,
            extents: vec![],
            kind: ArrayKind::Private { counters },
            made_up: true,
        })
    }

    pub fn loops(&self) -> impl Iterator<Item = &Loop> {
        walk(&self.body).filter_map(|node| if let Node::Loop(it) = node { Some(it) } else { None })
    }

    /// The loops that no other loop of the nest holds.
    pub fn outermost(&self) -> impl Iterator<Item = &Loop> {
        self.body.iter().filter_map(|node| if let Node::Loop(it) = node { Some(it) } else { None })
    }
}

impl Array {
    /// Whether the elements are the program's own memory, rather than one scalar.
    pub fn is_memory(&self) -> bool {
        matches!(self.kind, ArrayKind::Object(_) | ArrayKind::Pointer { .. })
    }

    pub fn private_counters(&self) -> Option<&[VarId]> {
        if let ArrayKind::Private { counters } = &self.kind { Some(counters) } else { None }
    }
}

impl Loop {
    /// The start and the condition of a loop in canonical form.
    pub fn bounds(&self) -> (&Affine, &Condition) {
        self.start.as_index().zip(self.condition.as_test()).expect("the loop is canonical")
    }

    /// The counter, signed so that it rises from one iteration to the next.
    pub fn time(&self) -> Affine {
        Affine::from(self.counter) * self.step.signum()
    }

    /// The furthest value that the condition admits, where it says so plainly.
    pub fn limit(&self) -> Option<Affine> {
        let sign = self.step.signum();
        let limits = self.bounds().1.conjuncts().iter().filter_map(|part| {
            let Condition::NonNegative(slack) = part else { return None };
            let rate = -sign * slack.slope(self.counter)?;
            (rate > 0).then(|| slack.replace(self.counter, &0.into()).floor(rate))
        });
        let limits: Vec<_> = limits.collect();
        (!limits.is_empty()).then(|| Affine::least(limits) * sign)
    }

    pub fn trips(&self) -> Option<Affine> {
        Some(((self.limit()? - self.bounds().0) * self.step.signum()).floor(self.step.abs()) + 1)
    }

    /// The values that the counter would take if the loop never ended.
    pub fn progression(&self) -> Condition {
        let travelled = (Affine::from(self.counter) - self.bounds().0) * self.step.signum();
        Condition::at_most(0, &travelled) & Condition::equal(travelled.modulo(self.step.abs()), 0)
    }

    /// The values for which the body runs.
    pub fn iterations(&self) -> Condition {
        self.progression() & self.bounds().1.clone()
    }

    /// The values for which the condition is tested: the iterations and the one that ends the loop.
    pub fn tests(&self) -> Condition {
        let (start, condition) = self.bounds();
        let previous = Affine::from(self.counter) - self.step;
        self.progression()
            & Condition::any([
                Condition::equal(self.counter, start),
                condition.replace(self.counter, &previous),
            ])
    }
}

impl Assign {
    pub fn new(target: Access, value: Expr) -> Self {
        Self { guard: None, target, value }
    }

    /// The expressions that it evaluates.
    pub fn inputs(&self) -> impl Iterator<Item = &Expr> {
        self.guard.iter().chain([&self.value]).chain(&self.target.subscripts)
    }

    pub fn inputs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.guard.iter_mut().chain([&mut self.value]).chain(&mut self.target.subscripts)
    }

    pub fn loads(&self) -> impl Iterator<Item = &Access> {
        self.inputs().flat_map(Expr::loads)
    }

    /// The types that it computes in, apart from its subscripts.
    pub fn types(&self) -> Vec<Type> {
        fn collect(expr: &Expr, types: &mut Vec<Type>) {
            types.push(expr.ty);
            expr.operands()
                .iter()
                .filter(|_| expr.as_load().is_none())
                .for_each(|operand| collect(operand, types));
        }
        let mut types = Vec::new();
        self.guard.iter().chain([&self.value]).for_each(|input| collect(input, &mut types));
        types
    }

    /// What its calls may store in `errno`.
    pub fn errno(&self) -> Errno {
        let calls = self.inputs().flat_map(Expr::parts);
        calls.fold(Errno::Never, |errno, part| match &part.kind {
            ExprKind::Call(function, _) => errno.or(function.errno),
            _ => errno,
        })
    }

    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.loads().chain([&self.target])
    }

    pub fn rewrite_accesses(&mut self, change: &mut dyn FnMut(&mut Access)) {
        for input in self.inputs_mut() {
            input.rewrite(&mut |part| {
                if let ExprKind::Load(access) = &mut part.kind {
                    change(access);
                }
            });
        }
        change(&mut self.target);
    }

    pub fn substitute(&mut self, value: &dyn Fn(VarId) -> Option<Affine>) {
        self.inputs_mut().for_each(|input| input.substitute(value));
    }
}

impl Node {
    /// The expressions that this node itself evaluates, without those of the nodes inside it.
    pub fn inputs(&self) -> Vec<&Expr> {
        match self {
            Self::Loop(it) => vec![&it.start, &it.condition],
            Self::If { condition, .. } => vec![condition],
            Self::Assign(assign) => assign.inputs().collect(),
        }
    }

    pub fn inputs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Loop(it) => vec![&mut it.start, &mut it.condition],
            Self::If { condition, .. } => vec![condition],
            Self::Assign(assign) => assign.inputs_mut().collect(),
        }
    }

    pub fn blocks(&self) -> Vec<&Vec<Self>> {
        match self {
            Self::Loop(it) => vec![&it.body],
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            Self::Assign(_) => vec![],
        }
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Vec<Self>> {
        match self {
            Self::Loop(it) => vec![&mut it.body],
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            Self::Assign(_) => vec![],
        }
    }

    pub fn as_assign(&self) -> Option<&Assign> {
        if let Self::Assign(assign) = self { Some(assign) } else { None }
    }
}

/// Every node of `block` at any depth, in source order.
pub fn walk(block: &[Node]) -> impl Iterator<Item = &Node> {
    let mut pending: Vec<_> = block.iter().rev().collect();
    std::iter::from_fn(move || {
        let next = pending.pop()?;
        pending.extend(next.blocks().into_iter().flatten().rev());
        Some(next)
    })
}

pub fn walk_mut(block: &mut [Node], change: &mut dyn FnMut(&mut Node)) {
    for node in block {
        change(node);
        node.blocks_mut().into_iter().for_each(|inner| walk_mut(inner, change));
    }
}

/// Tells whether any assignment was `unwanted`.
pub fn remove_assignments(block: &mut Vec<Node>, unwanted: &dyn Fn(&Assign) -> bool) -> bool {
    let before = block.len();
    block.retain(|node| !node.as_assign().is_some_and(unwanted));
    let mut removed = block.len() < before;
    for inner in block.iter_mut().flat_map(Node::blocks_mut) {
        removed |= remove_assignments(inner, unwanted);
    }
    removed
}
