//! Pointers that are converted to another type, or tested for null.

use ir::{BinaryOp, Expr, ExprKind, Origin, Place, Reason, Type};
use rucc_sema::{Conversion, DeclFlags, ExprId, ExprKind as C};

use super::Unit;
use super::lvalue::{Element, Lvalue, Path, Projection, Root};
use super::translate::{Result, Translator};

impl Unit<'_> {
    /// The pointer without the conversions from other pointers around it.
    pub(super) fn uncast(&self, pointer: ExprId) -> ExprId {
        match self.tree[pointer].kind {
            C::Convert { kind: Conversion::Pointer, operand } | C::Cast(operand)
                if self.is_pointer(operand) =>
            {
                self.uncast(operand)
            }
            _ => pointer,
        }
    }

    pub(super) fn is_null(&self, pointer: ExprId) -> bool {
        match self.tree[self.uncast(pointer)].kind {
            C::Convert { kind: Conversion::NullPointer, .. } => true,
            C::Cast(operand) => self.integer_constant(operand) == Some(0),
            _ => false,
        }
    }
}

impl Translator<'_> {
    /// What `(float *)data` points at: an array of its own, which the guard keeps apart from all others.
    pub(super) fn converted_pointee(&mut self, pointer: ExprId) -> Result<Lvalue> {
        let (unit, source) = (self.unit, self.unit.uncast(pointer));
        let refusal = || Reason::Unsupported("a pointer that is cast or computed").at(unit.position(pointer));
        if unit.point_alike(pointer, source) {
            return self.pointee(source);
        }
        let [to, from] = [pointer, source].map(|expr| unit.referent(unit.tree[expr].ty));
        let element = to.and_then(|ty| unit.arithmetic(ty)).ok_or_else(refusal)?;
        let (array, mut offset) = self.pointee(source)?.in_plain_array().ok_or_else(refusal)?;
        if offset.as_integer() != Some(0) {
            let bytes = from.and_then(|ty| unit.arithmetic(ty)).map(|ty| ty.bytes);
            let ratio = bytes.filter(|bytes| bytes % element.bytes == 0).ok_or_else(refusal)? / element.bytes;
            offset = Expr::binary(BinaryOp::Multiply, offset, Expr::integer(ratio.into(), Type::LONG));
        }
        self.anchor(&array);
        let origin = Origin::value(Place::Cast(Box::new(array.origin.place), element));
        let root = Root::Outside(Path { origin, ty: unit.tree[pointer].ty, decl: None, copied: false });
        Ok(Lvalue::Element(Element { root, route: vec![Projection::Index], subscripts: vec![offset] }))
    }

    /// Whether a pointer is not null, as a test on a size. Arithmetic on it cannot change that.
    pub(super) fn is_set(&mut self, pointer: ExprId) -> Result<Expr> {
        let unit = self.unit;
        let refusal = || Reason::Unsupported("a pointer as a value").at(unit.position(pointer));
        let (array, _) = self.pointee(unit.uncast(pointer))?.in_plain_array().ok_or_else(refusal)?;
        if !unit.is_pointer_type(array.ty) {
            let is_there = array.decl.is_some_and(|decl| !unit.tree[decl].flags.contains(DeclFlags::WEAK));
            return is_there.then(|| Expr::integer(1, Type::INT)).ok_or_else(refusal);
        }
        self.anchor(&array);
        let origin = Origin::value(Place::IsSet(Box::new(array.origin.place)));
        let is_set = Expr::new(ExprKind::Var(self.input(origin, Type::INT)), Type::INT);
        Ok(Expr::binary(BinaryOp::Greater, is_set, Expr::integer(0, Type::INT)))
    }
}
