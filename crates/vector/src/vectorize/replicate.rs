//! Scalar expansion: each iteration of a frame gets its own copy of the private variables.
//!
//! ```text
//! with t                  <4 x double> t[2]         (two vectors of four lanes)
//!   t = a[i]      =>      t[0] = load(&a[i])
//!                         t[1] = load(&a[i + 4])
//! ```

use ir::{Access, Affine, ArrayId, Assign, BinaryOp, Class, Errno, Expr, ExprKind, Type};

use super::Context;
use super::frame::{Frame, Replica};
use crate::{Home, Local, Runtime, Stmt, Ty, Value};

impl Context<'_> {
    /// A private scalar to use in the tree. It has yet to be declared.
    pub fn temporary(&mut self, name: &str, element: Type) -> Access {
        Access::scalar(self.kernel.nest.add_private(name, element, vec![]), Default::default())
    }

    pub fn declare_all(&mut self, arrays: impl IntoIterator<Item = ArrayId>, frame: &Frame) -> Vec<Stmt> {
        let copies = frame.copies();
        let declare = |array| {
            let (name, element) = (self.nest().arrays[array].name.clone(), self.nest().arrays[array].element);
            let mut extents = self.extents.get(&array).cloned().unwrap_or_default();
            let home = if extents.is_empty() { Home::Registers } else { Home::Stack(array) };
            extents.extend(
                Some((copies.rows * copies.vectors) as i64).filter(|&count| count > 1).map(Affine::from),
            );
            let ty = copies.width.map_or(Ty::Scalar(element), |width| Ty::Vector(element, width));
            let local = self.kernel.add_local(&name, Local { ty, home }, extents);
            self.instances.insert(array, (local, copies));
            Stmt::Declare(local, None)
        };
        arrays.into_iter().map(declare).collect()
    }

    /// Whether the access is to a private array with a copy for each lane.
    pub fn holds_vectors(&self, access: &Access) -> bool {
        self.instances.get(&access.array).is_some_and(|(_, copies)| copies.width.is_some())
    }

    /// An element, with as much of the frame's replica as its array tells apart.
    pub fn identity(&self, access: &Access, frame: &Frame) -> (Access, Replica) {
        let Some((_, copies)) = self.instances.get(&access.array) else {
            return (access.clone(), Replica::default());
        };
        let part = |matters: bool, value: &Affine| if matters { value.clone() } else { Affine::default() };
        let Replica { row, vector, lane } = &frame.replica;
        let (row, vector) = (part(copies.rows > 1, row), part(copies.vectors > 1, vector));
        (access.clone(), Replica { row, vector, lane: part(copies.width.is_some(), lane) })
    }

    /// The variable that stands in for an element, if one does.
    pub fn promoted(&self, access: &Access, frame: &Frame) -> Option<Access> {
        let variable = frame.promoted.get(&self.identity(access, frame))?;
        Some(Access { at: access.at, ..variable.clone() })
    }

    /// The element in its own array: a whole vector, if that [holds those](Self::holds_vectors).
    pub fn stored(&self, access: &Access, frame: &Frame) -> Access {
        let subscript = |subscript: &Expr| match self.nest().semantics.signed_overflow_wraps {
            false if subscript.as_index().is_none() => self.scalar(&in_64_bits(subscript), frame),
            _ => self.scalar(subscript, frame),
        };
        let mut stored = Access { subscripts: access.subscripts.iter().map(subscript).collect(), ..*access };
        if let Some(&(local, copies)) = self.instances.get(&access.array) {
            let Replica { row, vector, .. } = self.identity(access, frame).1;
            let copy = Expr::index(row * copies.vectors as i64 + vector);
            stored.array = local;
            stored.subscripts.extend((copies.rows * copies.vectors > 1).then_some(copy));
        }
        stored
    }

    pub fn address(&self, access: &Access, frame: &Frame) -> Value {
        self.kernel.address(self.stored(access, frame))
    }

    /// Where one iteration finds the element.
    pub fn place(&self, access: &Access, frame: &Frame) -> Access {
        let mut place = self.promoted(access, frame).unwrap_or_else(|| self.stored(access, frame));
        place.subscripts.extend(self.holds_vectors(access).then(|| Expr::index(&frame.replica.lane)));
        place
    }

    /// An expression of the tree, for one iteration.
    pub fn scalar(&self, expr: &Expr, frame: &Frame) -> Expr {
        fn resolve(expr: &mut Expr, place: &dyn Fn(&Access) -> Access) {
            match &mut expr.kind {
                ExprKind::Load(access) => *access = place(access),
                _ => expr.operands_mut().iter_mut().for_each(|operand| resolve(operand, place)),
            }
        }
        let mut scalar = expr.clone();
        resolve(&mut scalar, &|access| self.place(access, frame));
        scalar
    }

    /// The same for an assignment. `stamp` says when it ran in the original.
    pub fn scalar_assign(&self, assign: &Assign, stamp: &[Affine], frame: &Frame) -> Vec<Stmt> {
        let store = Stmt::Assign(self.place(&assign.target, frame), self.scalar(&assign.value, frame).into());
        let guarded = assign
            .guard
            .iter()
            .fold(store, |store, guard| Stmt::when(self.scalar(guard, frame), vec![store]));
        let sets_errno = self.orders_errno() && assign.errno() != Errno::Never;
        let note = sets_errno.then(|| Stmt::Do(Runtime::NoteErrno.of(stamp.iter().map(Value::from))));
        [guarded].into_iter().chain(note).collect()
    }
}

/// A signed sum with its counters left as wide as the loops have them, so that the host can step a pointer.
fn in_64_bits(value: &Expr) -> Expr {
    use BinaryOp::{Add, Multiply, Subtract};
    let is_signed = |ty: Type| ty.class == Class::Signed;
    match &value.kind {
        ExprKind::Cast(operand) if value.ty == Type::LONG && is_signed(operand.ty) => in_64_bits(operand),
        ExprKind::Binary(op @ (Add | Subtract | Multiply), sides) if is_signed(value.ty) => {
            Expr::binary(*op, in_64_bits(&sides[0]), in_64_bits(&sides[1]))
        }
        ExprKind::Index(index) if is_signed(value.ty) => Expr::index(index),
        _ => value.clone().cast(Type::LONG),
    }
}
