//! Typed expressions without side effects. Every conversion is explicit.

use std::collections::BTreeSet;

use super::{
    Affine, ArrayId, BinaryOp, Class, Condition, MathFunction, Position, Type, UnaryOp, VarId, preorder,
};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ExprKind {
    Integer(i128),
    Real(Real),
    /// A variable that the nest does not assign. In canonical form a counter is an `Index` instead.
    Var(VarId),
    Index(Affine),
    /// One where the condition holds, else zero.
    Test(Condition),
    Load(Access),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<[Expr; 2]>),
    Cast(Box<Expr>),
    /// `?:`, which evaluates only the arm that it takes.
    Select(Box<[Expr; 3]>),
    Call(MathFunction, Vec<Expr>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Real {
    /// The bits of an `f64` that holds the value exactly.
    Narrow(u64),
    /// The hexadecimal spelling of a finite value that is wider than that.
    Wide(String),
}

/// One element of an array. Two accesses are equal wherever they were written.
#[derive(Debug, Clone, Eq)]
pub struct Access {
    pub array: ArrayId,
    pub subscripts: Vec<Expr>,
    pub at: Position,
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Type) -> Self {
        Self { kind, ty }
    }

    pub fn integer(value: i128, ty: Type) -> Self {
        Self::new(ExprKind::Integer(value), ty)
    }

    /// A small whole number in any type.
    pub fn number(value: i128, ty: Type) -> Self {
        Self::integer(value, Type::INT).cast(ty)
    }

    pub fn real(value: f64, ty: Type) -> Self {
        Self::new(ExprKind::Real(Real::Narrow(value.to_bits())), ty)
    }

    pub fn index(value: impl Into<Affine>) -> Self {
        Self::new(ExprKind::Index(value.into()), Type::LONG)
    }

    pub fn test(condition: Condition) -> Self {
        Self::new(ExprKind::Test(condition), Type::INT)
    }

    pub fn binary(op: BinaryOp, left: Self, right: Self) -> Self {
        let ty = if op.is_test() { Type::INT } else { left.ty };
        Self::new(ExprKind::Binary(op, Box::new([left, right])), ty)
    }

    /// `parts` with the operator between them, from the left.
    pub fn joined(op: BinaryOp, parts: impl IntoIterator<Item = Self>) -> Option<Self> {
        parts.into_iter().reduce(|all, part| Self::binary(op, all, part))
    }

    pub fn call(function: MathFunction, arguments: Vec<Self>, ty: Type) -> Self {
        Self::new(ExprKind::Call(function, arguments), ty)
    }

    pub fn select(condition: Self, then: Self, otherwise: Self) -> Self {
        let ty = then.ty;
        Self::new(ExprKind::Select(Box::new([condition, then, otherwise])), ty)
    }

    pub fn negated(self) -> Self {
        Self::new(ExprKind::Unary(UnaryOp::Not, Box::new(self)), Type::INT)
    }

    /// `self != 0`.
    pub fn nonzero(self) -> Self {
        let zero = Self::number(0, self.ty);
        Self::binary(BinaryOp::Unequal, self, zero)
    }

    pub fn cast(self, ty: Type) -> Self {
        match self.kind {
            _ if self.ty == ty => self,
            ExprKind::Integer(value) if ty.is_index() && ty.holds(value) => Self::integer(value, ty),
            _ => Self::new(ExprKind::Cast(Box::new(self)), ty),
        }
    }

    pub fn as_index(&self) -> Option<&Affine> {
        if let ExprKind::Index(value) = &self.kind { Some(value) } else { None }
    }

    pub fn as_test(&self) -> Option<&Condition> {
        if let ExprKind::Test(condition) = &self.kind { Some(condition) } else { None }
    }

    pub fn as_load(&self) -> Option<&Access> {
        if let ExprKind::Load(access) = &self.kind { Some(access) } else { None }
    }

    /// Whether it is one or zero, as a test holds.
    pub fn is_test(&self) -> bool {
        match &self.kind {
            ExprKind::Binary(op, _) => op.is_test(),
            ExprKind::Test(_) | ExprKind::Unary(UnaryOp::Not, _) => true,
            _ => false,
        }
    }

    pub fn operands(&self) -> &[Self] {
        use ExprKind::*;
        match &self.kind {
            Integer(_) | Real(_) | Var(_) | Index(_) | Test(_) => &[],
            Load(Access { subscripts: operands, .. }) | Call(_, operands) => operands,
            Unary(_, operand) | Cast(operand) => std::slice::from_ref(operand),
            Binary(_, operands) => &operands[..],
            Select(operands) => &operands[..],
        }
    }

    pub fn operands_mut(&mut self) -> &mut [Self] {
        use ExprKind::*;
        match &mut self.kind {
            Integer(_) | Real(_) | Var(_) | Index(_) | Test(_) => &mut [],
            Load(Access { subscripts: operands, .. }) | Call(_, operands) => operands,
            Unary(_, operand) | Cast(operand) => std::slice::from_mut(operand),
            Binary(_, operands) => &mut operands[..],
            Select(operands) => &mut operands[..],
        }
    }

    /// For `?:`, `&&` and `||`: the test, what is evaluated only if that holds, and what only if it fails.
    pub fn as_branch(&self) -> Option<(&Self, [Option<&Self>; 2])> {
        match &self.kind {
            ExprKind::Select(parts) => Some((&parts[0], [Some(&parts[1]), Some(&parts[2])])),
            ExprKind::Binary(BinaryOp::And, sides) => Some((&sides[0], [Some(&sides[1]), None])),
            ExprKind::Binary(BinaryOp::Or, sides) => Some((&sides[0], [None, Some(&sides[1])])),
            _ => None,
        }
    }

    /// The operands that are evaluated whenever it is.
    pub fn strict_operands(&self) -> &[Self] {
        self.as_branch().map_or(self.operands(), |(test, _)| std::slice::from_ref(test))
    }

    /// This expression and all inside it, outermost first and left to right.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        preorder(std::slice::from_ref(self), Self::operands)
    }

    pub fn loads(&self) -> impl Iterator<Item = &Access> {
        self.parts().filter_map(Self::as_load)
    }

    /// Calls `change` on every part, innermost first.
    pub fn rewrite(&mut self, change: &mut dyn FnMut(&mut Self)) {
        self.operands_mut().iter_mut().for_each(|operand| operand.rewrite(change));
        change(self);
    }

    pub fn rewrite_accesses(&mut self, change: &mut dyn FnMut(&mut Access)) {
        self.rewrite(&mut |part| {
            if let ExprKind::Load(access) = &mut part.kind {
                change(access);
            }
        });
    }

    /// Replaces each part for which `value` answers, innermost first.
    pub fn replace(&mut self, value: &dyn Fn(&Self) -> Option<Self>) {
        self.rewrite(&mut |part| {
            if let Some(new) = value(part) {
                *part = new;
            }
        });
    }

    /// The expression without the conversions between integer types around it.
    pub fn uncast(&self) -> &Self {
        match &self.kind {
            ExprKind::Cast(operand) if self.ty.is_index() && operand.ty.is_index() => operand.uncast(),
            _ => self,
        }
    }

    /// The expression without the conversions around it that keep every value.
    pub fn widened_from(&self) -> &Self {
        let keeps =
            |from: Type| from.is_index() && self.ty.holds(from.range().0) && self.ty.holds(from.range().1);
        match &self.kind {
            ExprKind::Cast(operand) if self.ty.is_index() && keeps(operand.ty) => operand.widened_from(),
            _ => self,
        }
    }

    /// How much a subscript grows with `var`, if that is a constant. The rest of it need not be affine.
    pub fn slope(&self, var: VarId) -> Option<i64> {
        let exact = self.ty.class == Class::Signed || self.ty.bytes == 8;
        match &self.kind {
            _ if !self.mentions(var) => Some(0),
            ExprKind::Index(index) => index.slope(var),
            ExprKind::Cast(operand) if self.ty.bytes == 8 && operand.ty.is_index() => operand.slope(var),
            ExprKind::Binary(BinaryOp::Add, sides) if exact => {
                Some(sides[0].slope(var)? + sides[1].slope(var)?)
            }
            ExprKind::Binary(BinaryOp::Subtract, sides) if exact => {
                Some(sides[0].slope(var)? - sides[1].slope(var)?)
            }
            _ => None,
        }
    }

    pub fn vars(&self) -> BTreeSet<VarId> {
        let of_part = |part: &Self| match &part.kind {
            ExprKind::Var(var) => BTreeSet::from([*var]),
            ExprKind::Index(index) => index.vars(),
            ExprKind::Test(condition) => condition.vars(),
            _ => BTreeSet::new(),
        };
        self.parts().flat_map(of_part).collect()
    }

    /// The types that it computes in, apart from its subscripts and the insides of constants.
    pub fn types(&self) -> Vec<Type> {
        let varies =
            |part: &Self| matches!(part.kind, ExprKind::Load(_) | ExprKind::Index(_) | ExprKind::Test(_));
        let inside = if self.as_load().is_none() && self.parts().any(varies) { self.operands() } else { &[] };
        [self.ty].into_iter().chain(inside.iter().flat_map(Self::types)).collect()
    }

    /// The constant that a subscript adds to a scalar, if it does no more than that.
    pub fn offset_from(&self, scalar: &Access) -> Option<i64> {
        let constant = |side: &Self| i32::try_from(side.as_integer()?).ok().map(i64::from);
        match &self.kind {
            ExprKind::Load(load) => (load == scalar).then_some(0),
            ExprKind::Cast(inner) if self.ty.is_index() && self.ty.bytes == 8 => inner.offset_from(scalar),
            ExprKind::Binary(BinaryOp::Add, sides) => {
                Some(sides[0].offset_from(scalar)? + constant(&sides[1])?)
            }
            ExprKind::Binary(BinaryOp::Subtract, sides) => {
                Some(sides[0].offset_from(scalar)? - constant(&sides[1])?)
            }
            _ => None,
        }
    }

    /// The parts that `&&` joins, in order.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match &self.kind {
            ExprKind::Binary(BinaryOp::And, sides) => sides.iter().flat_map(Self::conjuncts).collect(),
            _ => vec![self],
        }
    }

    /// Replaces variables inside the affine parts.
    pub fn substitute(&mut self, value: &dyn Fn(VarId) -> Option<Affine>) {
        self.rewrite(&mut |part| match &mut part.kind {
            ExprKind::Index(index) => *index = index.substitute(value),
            ExprKind::Test(condition) => *condition = condition.substitute(value),
            _ => {}
        });
    }

    pub fn mentions(&self, var: VarId) -> bool {
        self.parts().any(|part| match &part.kind {
            ExprKind::Var(own) => *own == var,
            ExprKind::Index(index) => index.mentions(var),
            ExprKind::Test(condition) => condition.mentions(var),
            _ => false,
        })
    }
}

impl Access {
    /// The element that it reaches once `counter` has grown `by` so much.
    pub fn moved(&self, counter: VarId, by: i64) -> Self {
        let mut moved = self.clone();
        moved.substitute(&|var| (var == counter).then(|| Affine::from(var) + by));
        moved
    }

    pub fn scalar(array: ArrayId, at: Position) -> Self {
        Self { array, subscripts: vec![], at }
    }

    pub fn redirect(&mut self, from: &Self, to: &Self) {
        if self == from {
            self.clone_from(to);
        }
    }

    pub fn substitute(&mut self, value: &dyn Fn(VarId) -> Option<Affine>) {
        self.subscripts.iter_mut().for_each(|subscript| subscript.substitute(value));
    }

    /// The element of another array that is its only subscript.
    pub fn lookup(&self) -> Option<&Self> {
        let [only] = &self.subscripts[..] else { return None };
        let from_64_bits = matches!(&only.kind, ExprKind::Cast(operand) if operand.ty.bytes == 8);
        (if from_64_bits { &only.operands()[0] } else { only.widened_from() })
            .as_load()
            .filter(|_| only.uncast().ty.is_index())
    }

    /// The subscripts, if all are affine.
    pub fn indices(&self) -> Option<Vec<Affine>> {
        self.subscripts.iter().map(|subscript| subscript.as_index().cloned()).collect()
    }

    pub fn mentions(&self, var: VarId) -> bool {
        self.subscripts.iter().any(|subscript| subscript.mentions(var))
    }
}

impl PartialEq for Access {
    fn eq(&self, other: &Self) -> bool {
        self.array == other.array && self.subscripts == other.subscripts
    }
}

impl std::hash::Hash for Access {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.array, &self.subscripts).hash(state);
    }
}
