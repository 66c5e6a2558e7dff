//! Tracks which buffer each name stands for, through a time loop that swaps buffers (double buffering).
//!
//! Two kinds of variable are tracked: a pointer that is only ever given another pointer's value, and a selector, which
//! is an integer that is only ever given constants, like `cur` in `cur = 1 - cur`. Assignments to them emit no code.

use std::collections::{BTreeMap, BTreeSet};

use ir::{Assumption, BinaryOp, Condition, Expr, ExprKind, Position, VarId};
use rucc_sema::{Conversion, DeclId, ExprId, ExprKind as C, StorageDuration};
use rucc_types::{ArrayLen, TypeId, TypeKind};

use super::expression::binary_operator;
use super::lvalue::{Key, Lvalue, Path};
use super::rotation::{MAX_OFFSET, MAX_PERIOD};
use super::translate::{Binding, Result, Translator, unsupported};

#[derive(Clone)]
pub(super) enum Tracked {
    /// The value that this pointer or array had on entry.
    Buffer(Path),
    Constant(i128),
}

#[derive(Default)]
pub(super) struct Buffers {
    /// The current value of each tracked variable, with its path if it is declared outside the nest.
    pub values: BTreeMap<Key, (Option<Path>, Tracked)>,
    /// The variables that this iteration has assigned, and those that some iteration read before assigning them.
    pub assigned: BTreeSet<Key>,
    pub live_in: BTreeSet<Key>,
    /// The scope that runs exactly once in every iteration. A variable that is assigned elsewhere cannot be tracked.
    pub block: Option<usize>,
    /// The time loop's counter and its value in the current phase, if its first value is a constant.
    pub time: Option<(VarId, i128)>,
    /// The `m` of each `t % m` so far. The period must be a multiple of all of them.
    pub moduli: BTreeSet<i128>,
}

impl Translator<'_> {
    /// The key of a variable that may be tracked, with its path if it is declared outside the nest.
    fn trackable(&self, place: &Lvalue) -> Option<(Key, Option<Path>)> {
        self.buffers.as_ref()?;
        match place {
            Lvalue::Local(decl) => Some((self.key(*decl), None)),
            Lvalue::Fixed(path) if !self.unit.is_ordered(path.ty) => {
                Some((Key::Outside(path.place().clone()), Some(path.clone())))
            }
            _ => None,
        }
        .filter(|(key, _)| !self.facts.untracked.contains(key))
    }

    pub(super) fn stop_tracking(&mut self, place: &Lvalue) {
        self.facts.untracked.extend(self.trackable(place).map(|(key, _)| key));
    }

    /// A declaration makes a new variable, which has no value yet.
    pub(super) fn forget_value(&mut self, decl: DeclId) {
        let key = self.key(decl);
        self.buffers.as_mut().map(|buffers| buffers.values.remove(&key));
    }

    fn tracked_value(&mut self, place: &Lvalue) -> Option<Tracked> {
        let (key, variable) = self.trackable(place)?;
        let buffers = self.buffers.as_mut()?;
        if variable.is_some() && !buffers.assigned.contains(&key) {
            buffers.live_in.insert(key.clone());
        }
        buffers.values.get(&key).map(|(_, value)| value.clone()).or_else(|| self.value_on_entry(&variable?))
    }

    pub(super) fn value_on_entry(&self, variable: &Path) -> Option<Tracked> {
        if self.unit.is_pointer_type(variable.ty) {
            return Some(Tracked::Buffer(variable.clone()));
        }
        self.unit.constant_on_entry(variable.decl?, self.last).map(Tracked::Constant)
    }

    /// Tells whether the assignment could be tracked. If not, the next attempt treats the variable as any other.
    fn track(&mut self, place: &Lvalue, value: impl FnOnce(&mut Self) -> Option<Tracked>) -> bool {
        let Some((key, variable)) = self.trackable(place) else { return false };
        let is_copy = |decl| matches!(self.bindings.get(decl), Some(Binding::Struct(Lvalue::Fixed(_))));
        let has_copy = self.calls.iter().flat_map(|call| self.unit.parameters(call.function)).any(is_copy);
        let is_sure =
            self.buffers.as_ref().is_some_and(|buffers| buffers.block == self.scopes.last().copied());
        let value = if is_sure && !has_copy { value(self) } else { None };
        let Some((value, buffers)) = value.zip(self.buffers.as_mut()) else {
            self.stop_tracking(place);
            return false;
        };
        buffers.assigned.insert(key.clone());
        buffers.values.insert(key, (variable, value));
        true
    }

    pub(super) fn track_pointer(&mut self, pointer: &Lvalue, value: ExprId) -> bool {
        self.track(pointer, |this| this.whole_buffer(value).map(Tracked::Buffer))
    }

    /// The buffer at whose start a pointer points, whatever type it passes through.
    fn whole_buffer(&mut self, pointer: ExprId) -> Option<Path> {
        let pointer = self.unit.uncast(pointer);
        let place = match self.unit.tree[pointer].kind {
            C::Convert { kind: Conversion::Lvalue, operand } => {
                let variable = self.pointer_place(operand).ok()?;
                if let Some(Tracked::Buffer(buffer)) = self.tracked_value(&variable) {
                    return Some(buffer);
                }
                self.stored_pointee(variable, operand)
            }
            _ => self.pointee(pointer),
        };
        let (buffer, offset) = place.ok()?.in_plain_array()?;
        (offset.as_integer() == Some(0)).then_some(buffer)
    }

    /// The buffer that a pointer of type `ty` stands for now, if it is tracked.
    pub(super) fn buffer_of(&mut self, pointer: &Lvalue, ty: TypeId, at: Position) -> Result<Option<Path>> {
        let Some(Tracked::Buffer(buffer)) = self.tracked_value(pointer) else { return Ok(None) };
        let (unit, mut types) = (self.unit, [ty, buffer.ty]);
        for dimension in 0.. {
            let Some((own, other)) = unit.referent(types[0]).zip(unit.referent(types[1])) else { break };
            types = [own, other];
            match (unit.kind(own), unit.kind(other), pointer) {
                _ if unit.are_alike(own, other) => return Ok(Some(buffer)),
                (TypeKind::Array { len, .. }, TypeKind::Array { len: theirs, .. }, _) if len == theirs => {}
                (
                    TypeKind::Array { len: ArrayLen::Variable(_), .. },
                    TypeKind::Array { len: ArrayLen::Variable(_), .. },
                    Lvalue::Fixed(variable),
                ) => self.assume_rows_alike([variable, &buffer], dimension + 1, at),
                _ => break,
            }
        }
        unsupported("a pointer that is cast or computed", at)
    }

    /// The length of a VLA's rows belongs to the pointer's type, so swapping two buffers is only sound if theirs agree.
    fn assume_rows_alike(&mut self, pointers: [&Path; 2], dimension: usize, at: Position) {
        let [first, second] = pointers.map(Path::place);
        let description = format!("the rows of {first} and {second} have one length");
        let [first, second] = pointers.map(|pointer| self.run_time_extent(pointer, dimension));
        let holds = Condition::equal(first, second);
        self.nest.assumptions.push(Assumption { within: Condition::TRUE, holds, description, at });
    }

    fn is_selector(&self, place: &Lvalue) -> bool {
        let decl = match place {
            Lvalue::Local(decl) => *decl,
            Lvalue::Fixed(path @ Path { decl: Some(decl), .. })
                if self.changes(path) && !path.origin.addressable =>
            {
                *decl
            }
            _ => return false,
        };
        self.buffers.as_ref().is_some_and(|buffers| buffers.block.is_some())
            && self.unit.tree[decl].duration == StorageDuration::Automatic
            && self.unit.plain_type(self.unit.tree[decl].ty).is_ok_and(|ty| !ty.is_float())
    }

    pub(super) fn selected(&mut self, place: &Lvalue) -> Option<i128> {
        match self.is_selector(place).then(|| self.tracked_value(place))?? {
            Tracked::Constant(value) => Some(value),
            Tracked::Buffer(_) => None,
        }
    }

    /// Tells whether the declaration was that of a selector.
    pub(super) fn declare_selector(&mut self, decl: DeclId, value: ExprId) -> bool {
        self.track_constant(&Lvalue::Local(decl), |this| this.value(value).ok())
    }

    /// Tells whether the assignment was one to a selector.
    pub(super) fn assign_selector(&mut self, assignment: ExprId) -> bool {
        let (unit, C::Assign { op, computation, lhs, rhs }) = (self.unit, self.unit.tree[assignment].kind)
        else {
            return false;
        };
        let is_variable = self.buffers.is_some() && matches!(unit.tree[lhs].kind, C::Decl(_));
        let Some(Ok(place)) = is_variable.then(|| self.place(lhs)) else { return false };
        self.track_constant(&place, |this| {
            let mut value = this.value(rhs).ok()?;
            if let Some(op) = op {
                let wide = unit.arithmetic(computation)?;
                let old = Expr::integer(this.selected(&place)?, this.type_of(lhs).ok()?);
                value = Expr::binary(binary_operator(op), old.cast(wide).folded(), value.cast(wide).folded());
            }
            Some(value.folded().cast(this.type_of(lhs).ok()?))
        })
    }

    fn track_constant(&mut self, place: &Lvalue, value: impl FnOnce(&mut Self) -> Option<Expr>) -> bool {
        self.calls.is_empty()
            && self.is_selector(place)
            && self.track(place, |this| {
                let constant = this.sequenced(|this| Ok(value(this))).ok()??.folded().as_integer()?;
                (constant.abs() <= MAX_OFFSET).then_some(Tracked::Constant(constant))
            })
    }

    /// The value in this phase of `t % 2`, `(t + 1) & 1` or the like.
    pub(super) fn residue_of_time(&mut self, value: &Expr) -> Option<Expr> {
        let ExprKind::Binary(op @ (BinaryOp::Remainder | BinaryOp::BitAnd), sides) = &value.kind else {
            return None;
        };
        let (buffers, constant) = (self.buffers.as_mut()?, sides[1].as_integer()?);
        let modulus = if *op == BinaryOp::BitAnd { constant.checked_add(1)? } else { constant };
        let dividend = offset_time(&sides[0], buffers.time?)?;
        let is_plain = (2..=MAX_PERIOD.into()).contains(&modulus)
            && (*op == BinaryOp::Remainder || modulus.count_ones() == 1);
        is_plain.then(|| {
            buffers.moduli.insert(modulus);
            Expr::integer(dividend % modulus, value.ty)
        })
    }
}

/// The value of the counter plus or minus constants, if no intermediate value is negative or large.
fn offset_time(expr: &Expr, time: (VarId, i128)) -> Option<i128> {
    let value = match &expr.widened_from().kind {
        ExprKind::Var(var) if *var == time.0 => time.1,
        ExprKind::Binary(BinaryOp::Add, sides) => {
            offset_time(&sides[0], time)?.checked_add(sides[1].as_integer()?)?
        }
        ExprKind::Binary(BinaryOp::Subtract, sides) => {
            offset_time(&sides[0], time)?.checked_sub(sides[1].as_integer()?)?
        }
        _ => return None,
    };
    (0..=MAX_OFFSET).contains(&value).then_some(value)
}
