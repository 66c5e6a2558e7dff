//! A nest: its variables, its arrays, and what it assumes of them.

use std::collections::BTreeSet;

use super::{
    Access, Affine, Arena, Array, ArrayId, ArrayKind, BinaryOp, Capabilities, Condition, Exit, Expr,
    ExprKind, Id, Loop, Node, Notation, Origin, Rotation, Scan, Semantics, Type, walk,
};

pub type VarId = Id<Var>;

/// A byte offset in the preprocessed text. The front end maps it to a file, line and column.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(pub u32);

impl Position {
    /// None for the default, which a pass gives to code of its own.
    pub fn known(self) -> Option<Self> {
        (self != Self::default()).then_some(self)
    }
}

/// One loop with all that is inside it, or several adjacent ones.
#[derive(Debug, Clone, Default)]
pub struct Nest {
    pub vars: Arena<Var>,
    pub arrays: Arena<Array>,
    pub body: Vec<Node>,
    /// What must hold at run time for the canonical form to mean what the C means.
    pub assumptions: Vec<Assumption>,
    /// The pointers through which inputs are reached. They must not change either.
    pub base_pointers: Vec<Origin>,
    pub rotation: Option<Rotation>,
    pub exit: Option<Exit>,
    pub reaches: Vec<SubscriptBounds>,
    pub semantics: Semantics,
    pub capabilities: Capabilities,
    pub shape: Shape,
    pub notation: Notation,
}

/// Whether the loops and statements are still those that the user wrote.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Shape {
    /// So far they are.
    #[default]
    Unchanged,
    Changed,
    /// They have changed so that a dependence or an irregular subscript is gone, which the host compiler still meets.
    Unhindered,
    /// They must stay so, since the user's steps name them.
    Frozen,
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
    /// The least or the greatest value that something takes, which the guard looks for.
    Extreme { scan: Box<Scan>, greatest: bool },
    /// The counter of one loop. `result` is the scalar that must hold its last value afterwards.
    Counter { result: Option<ArrayId> },
}

/// Affine bounds, in each iteration, on the one subscript of an access where that is not affine.
#[derive(Debug, Clone)]
pub struct SubscriptBounds {
    pub access: Access,
    pub least: Affine,
    pub greatest: Affine,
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
        self.arrays
            .add(Array { synthetic: true, ..Array::new(name, element, ArrayKind::Private { counters }) })
    }

    /// The element of a new scalar, of which each iteration of the loops `around` has its own.
    pub fn add_temporary(
        &mut self,
        name: impl Into<String>,
        ty: Type,
        around: &[VarId],
        at: Position,
    ) -> Access {
        let array = self.add_private(name, ty, around.to_vec());
        Access { array, subscripts: around.iter().map(|&counter| Expr::index(counter)).collect(), at }
    }

    /// Whether each iteration of a loop has some variable or array of its own.
    pub fn declares_in(&self, counter: VarId) -> bool {
        self.arrays.values().any(|array| array.is_private_to(counter))
    }

    /// A size that the guard computes from others.
    pub fn derived(&mut self, value: Expr) -> VarId {
        let known =
            self.vars.ids_where(|var| matches!(&var.kind, VarKind::Derived(own) if *own == value)).next();
        let name = self.quote(&value).replace(" * ", "*");
        known.unwrap_or_else(|| self.vars.add(Var { name, ty: Type::LONG, kind: VarKind::Derived(value) }))
    }

    pub fn product(&mut self, factors: &[Affine]) -> Affine {
        factors.iter().fold(1.into(), |product: Affine, factor| {
            match (product.as_constant(), factor.as_constant()) {
                (Some(constant), _) => factor.clone() * constant,
                (_, Some(constant)) => product * constant,
                _ => self
                    .derived(Expr::binary(BinaryOp::Multiply, Expr::index(product), Expr::index(factor)))
                    .into(),
            }
        })
    }

    /// Rounds toward zero. A divisor that is not positive counts as 1.
    pub fn quotient(&mut self, dividend: Expr, divisor: &Affine) -> Affine {
        match (&dividend.kind, divisor.as_constant()) {
            (ExprKind::Integer(dividend), Some(divisor)) => (*dividend as i64 / divisor.max(1)).into(),
            _ => {
                let divisor = Expr::index(Affine::greatest([divisor.clone(), 1.into()]));
                self.derived(Expr::binary(BinaryOp::Divide, dividend, divisor)).into()
            }
        }
    }

    /// The scalar that must hold the counter's last value after the nest.
    pub fn result_of(&self, counter: VarId) -> Option<ArrayId> {
        if let VarKind::Counter { result } = self.vars[counter].kind { result } else { None }
    }

    /// The sizes that the guard computes a size from.
    pub fn needs(&self, var: VarId) -> BTreeSet<VarId> {
        let mut vars = match &self.vars[var].kind {
            VarKind::Derived(value) => value.vars(),
            VarKind::Extreme { scan, .. } => {
                let headers: Vec<_> = scan.loops.iter().map(|header| Node::Loop(header.header())).collect();
                let values = headers.iter().flat_map(Node::inputs).chain([&scan.value]);
                values.flat_map(Expr::vars).chain(scan.when.vars()).collect()
            }
            VarKind::Input(_) | VarKind::Counter { .. } => BTreeSet::new(),
        };
        vars.retain(|&var| !self.is_counter(var));
        vars
    }

    /// Whether the guard has to read arrays to know it.
    pub fn needs_data(&self, var: VarId) -> bool {
        matches!(self.vars[var].kind, VarKind::Extreme { .. })
            || self.needs(var).into_iter().any(|operand| self.needs_data(operand))
    }

    /// Whether the element stays the same throughout the nest, so that lanes or threads can keep partial results of it.
    pub fn is_accumulator(&self, access: &Access) -> bool {
        self.arrays[access.array].is_scalar()
            || access.indices().is_some_and(|all| !all.iter().any(|index| self.has_counter(index)))
    }

    pub fn reach(&self, access: &Access) -> Option<&SubscriptBounds> {
        self.reaches.iter().find(|reach| reach.access == *access)
    }

    /// How many elements an affine access moves by as `counter` grows by one, if that is a constant.
    pub fn stride(&self, access: &Access, counter: VarId) -> Option<i64> {
        let slopes: Option<Vec<_>> = access.indices()?.iter().map(|index| index.slope(counter)).collect();
        self.arrays[access.array].distance(&slopes?)
    }

    pub fn has_counter(&self, value: &Affine) -> bool {
        value.vars().into_iter().any(|var| self.is_counter(var))
    }

    pub fn loops(&self) -> impl Iterator<Item = &Loop> {
        walk(&self.body).filter_map(Node::as_loop)
    }

    /// Where its first loop stands.
    pub fn at(&self) -> Position {
        self.loops().next().map_or(Position::default(), |first| first.at)
    }

    /// The loops that no other loop of the nest holds.
    pub fn outermost(&self) -> impl Iterator<Item = &Loop> {
        self.body.iter().filter_map(Node::as_loop)
    }
}
