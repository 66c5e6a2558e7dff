//! The tree of statements, for a nest and for a whole function.

use std::collections::BTreeSet;

use itertools::chain;

use super::{
    Access, Affine, Argument, ArrayId, Assign, Call, Condition, Expr, ExprKind, Label, Leave, Origin,
    Position, Refusal, VarId, preorder,
};

/// A canonical nest has only the first three kinds.
#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    Assign(Assign),
    Loop(Loop),
    If {
        condition: Expr,
        then: Vec<Node>,
        otherwise: Vec<Node>,
        at: Position,
    },
    /// Statements that a [`Leave`] among them may end early.
    Block {
        label: Label,
        body: Vec<Node>,
    },
    Leave(Leave),
    Call(Call),
    /// Gives a pointer of the code around the nest the value that another had on entry. No access may follow it.
    Repoint {
        pointer: Origin,
        to: Origin,
        at: Position,
    },
    /// A call that never returns. Normalization has the guard rule it out, or else refuses the nest for this reason.
    Unreachable(Refusal),
    /// A statement that the front end could not translate, for this reason. It may do anything.
    Opaque(Refusal),
}

/// `for (counter = start; condition; counter += step) body`. The counter of a `while` loop only numbers its iterations.
#[derive(Debug, Clone, PartialEq)]
pub struct Loop {
    pub counter: VarId,
    pub start: Expr,
    pub condition: Expr,
    pub step: i64,
    /// Where the bounds depend on data: the first and the last value. `start` and `condition` then cover all such ranges.
    pub data_bounds: Option<Box<[Expr; 2]>>,
    /// Whether it runs only under a condition on data, which its statements hold as their guards.
    pub guarded: bool,
    /// Whether it runs in only one iteration of the loop around it.
    pub runs_once: bool,
    pub promise: Promise,
    pub body: Vec<Node>,
    pub at: Position,
}

/// What the user has promised about the dependences of a loop that data decides.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Promise {
    #[default]
    Nothing,
    /// It carries none that would forbid vectorizing it: `#pragma GCC ivdep` and `#pragma omp simd`.
    Lanes,
    /// It carries none.
    Independent,
}

impl Loop {
    /// A loop without its condition and its body yet.
    pub fn new(counter: VarId, start: Expr, step: i64, at: Position) -> Self {
        Self {
            counter,
            start,
            condition: Expr::test(Condition::TRUE),
            step,
            data_bounds: None,
            guarded: false,
            runs_once: false,
            promise: Promise::Nothing,
            body: vec![],
            at,
        }
    }

    /// `for (counter = start; condition; counter++) body`, in canonical form.
    pub fn affine(
        counter: VarId,
        start: impl Into<Affine>,
        condition: Condition,
        body: Vec<Node>,
        at: Position,
    ) -> Self {
        Self { condition: Expr::test(condition), body, ..Self::new(counter, Expr::index(start), 1, at) }
    }

    pub fn header(&self) -> Self {
        let (start, condition) = (self.start.clone(), self.condition.clone());
        Self { start, condition, data_bounds: self.data_bounds.clone(), body: vec![], ..*self }
    }

    /// The body, if it has no loop and no branch.
    pub fn assignments(&self) -> Option<Vec<Assign>> {
        self.body.iter().map(|node| node.as_assign().cloned()).collect()
    }

    pub fn is_innermost(&self) -> bool {
        walk(&self.body).all(|node| node.as_loop().is_none())
    }

    /// Whether data decides which of its iterations run.
    pub fn is_irregular(&self) -> bool {
        self.guarded || self.data_bounds.is_some()
    }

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

    /// A constant that its iterations do not exceed, if its bounds show one.
    pub fn most_trips(&self) -> Option<i64> {
        let span = (self.limit()? - self.bounds().0) * self.step.signum();
        let least = span.upper_limits().iter().filter_map(Affine::as_constant).min()?;
        Some(least.div_euclid(self.step.abs()) + 1)
    }

    /// Whether no iteration follows the present one.
    pub fn is_last(&self) -> Condition {
        !self.bounds().1.replace(self.counter, &(Affine::from(self.counter) + self.step))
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

    /// Whether a domain inside it has the same inner iterations in each of its own.
    pub fn runs_alike(&self, domain: &Condition) -> bool {
        let own = self.iterations();
        domain.conjuncts().iter().all(|part| !part.mentions(self.counter) || own.conjuncts().contains(part))
    }

    /// The values for which the condition is tested: the iterations and the one that ends the loop.
    pub fn tests(&self) -> Condition {
        let (start, condition) = self.bounds();
        let previous = Affine::from(self.counter) - self.step;
        let follows_iteration = condition.replace(self.counter, &previous);
        self.progression() & Condition::any([Condition::equal(self.counter, start), follows_iteration])
    }
}

impl Node {
    /// The expressions that this node itself evaluates, without those of the nodes inside it.
    pub fn inputs(&self) -> Vec<&Expr> {
        match self {
            Self::Loop(Loop { start, condition, data_bounds, .. }) => {
                chain([start, condition], data_bounds.as_deref().into_iter().flatten()).collect()
            }
            Self::If { condition, .. } => vec![condition],
            Self::Assign(assign) => assign.inputs().collect(),
            Self::Call(call) => call.arguments.iter().flat_map(Argument::inputs).collect(),
            _ => vec![],
        }
    }

    pub fn inputs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Loop(Loop { start, condition, data_bounds, .. }) => {
                chain([start, condition], data_bounds.as_deref_mut().into_iter().flatten()).collect()
            }
            Self::If { condition, .. } => vec![condition],
            Self::Assign(assign) => assign.inputs_mut().collect(),
            Self::Call(call) => call.arguments.iter_mut().flat_map(Argument::inputs_mut).collect(),
            _ => vec![],
        }
    }

    pub fn blocks(&self) -> Vec<&Vec<Self>> {
        match self {
            Self::Loop(header) => vec![&header.body],
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            Self::Block { body, .. } => vec![body],
            _ => vec![],
        }
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Vec<Self>> {
        match self {
            Self::Loop(header) => vec![&mut header.body],
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            Self::Block { body, .. } => vec![body],
            _ => vec![],
        }
    }

    /// The iterations in which each of its blocks runs, given those in which it does. None for a branch on data.
    pub fn domains(&self, domain: &Condition) -> Vec<Condition> {
        match self {
            Self::Loop(header) => vec![domain.clone() & header.iterations()],
            Self::If { condition: Expr { kind: ExprKind::Test(test), .. }, .. } => {
                vec![domain.clone() & test.clone(), domain.clone() & !test.clone()]
            }
            _ => vec![],
        }
    }

    /// Calls `change` on each access that this node itself makes.
    pub fn rewrite_accesses(&mut self, change: &mut dyn FnMut(&mut Access)) {
        match self {
            Self::Assign(assign) => assign.rewrite_accesses(change),
            _ => self.inputs_mut().into_iter().for_each(|input| input.rewrite_accesses(change)),
        }
    }

    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.inputs().into_iter().flat_map(Expr::loads).chain(self.as_assign().map(|assign| &assign.target))
    }

    /// Where it was written. A block has no place of its own.
    pub fn at(&self) -> Option<Position> {
        match self {
            Self::Assign(Assign { at, .. })
            | Self::Loop(Loop { at, .. })
            | Self::If { at, .. }
            | Self::Leave(Leave { at, .. })
            | Self::Call(Call { at, .. })
            | Self::Repoint { at, .. }
            | Self::Unreachable(Refusal { at, .. })
            | Self::Opaque(Refusal { at, .. }) => Some(*at),
            Self::Block { .. } => None,
        }
    }

    pub fn as_loop(&self) -> Option<&Loop> {
        if let Self::Loop(header) = self { Some(header) } else { None }
    }

    pub fn as_assign(&self) -> Option<&Assign> {
        if let Self::Assign(assign) = self { Some(assign) } else { None }
    }
}

/// Every node of `block` at any depth, in source order.
pub fn walk(block: &[Node]) -> impl Iterator<Item = &Node> {
    preorder(block, |node| node.blocks().into_iter().flatten())
}

/// The arrays that `block` stores to.
pub fn written(block: &[Node]) -> BTreeSet<ArrayId> {
    walk(block).filter_map(Node::as_assign).map(|assign| assign.target.array).collect()
}

/// Whether some jump in a block lands outside it.
pub fn jumps_out(block: &[Node]) -> bool {
    let labels =
        walk(block).filter_map(|node| if let Node::Block { label, .. } = node { Some(*label) } else { None });
    let labels: BTreeSet<_> = labels.collect();
    walk(block).any(|node| matches!(node, Node::Leave(leave) if !labels.contains(&leave.label)))
}

pub fn walk_mut(block: &mut [Node], change: &mut dyn FnMut(&mut Node)) {
    for node in block {
        change(node);
        node.blocks_mut().into_iter().for_each(|inner| walk_mut(inner, change));
    }
}

/// Calls `change` on each expression that some node of `block` evaluates.
pub fn change_inputs(block: &mut [Node], mut change: impl FnMut(&mut Expr)) {
    walk_mut(block, &mut |node| node.inputs_mut().into_iter().for_each(&mut change));
}

/// Calls `change` on each access that some node of `block` makes.
pub fn change_accesses(block: &mut [Node], mut change: impl FnMut(&mut Access)) {
    walk_mut(block, &mut |node| node.rewrite_accesses(&mut change));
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

/// Puts the nodes that `change` gives in the place of each node, innermost first.
pub fn replace_nodes(block: &mut Vec<Node>, change: &mut dyn FnMut(Node) -> Vec<Node>) {
    for mut node in std::mem::take(block) {
        node.blocks_mut().into_iter().for_each(|inner| replace_nodes(inner, change));
        block.extend(change(node));
    }
}
