//! Pointers that are converted to another type, or tested for null.

use ir::{BinaryOp, Expr, ExprKind, Origin, Reason, Type};
use rucc_sema::{Conversion, DeclFlags, ExprId, ExprKind as C};
use rucc_types::TypeKind;

use super::Unit;
use super::place::{Element, Path, Place, Root, Turn};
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
    pub(super) fn converted_pointee(&mut self, pointer: ExprId) -> Result<Place> {
        let (unit, source) = (self.unit, self.unit.uncast(pointer));
        let refusal = || Reason::Unsupported("a pointer that is cast or computed").at(unit.position(pointer));
        if unit.point_alike(pointer, source) {
            return self.pointee(source);
        }
        let [to, from] = [pointer, source].map(|it| unit.referent(unit.tree[it].ty));
        let element = to.and_then(|it| unit.arithmetic(it)).ok_or_else(refusal)?;
        let (array, mut offset) = self.pointee(source)?.in_plain_array().ok_or_else(refusal)?;
        if offset.as_integer() != Some(0) {
            let bytes = from.and_then(|it| unit.arithmetic(it)).map(|it| it.bytes);
            let ratio = bytes.filter(|it| it % element.bytes == 0).ok_or_else(refusal)? / element.bytes;
            offset = Expr::binary(BinaryOp::Multiply, offset, Expr::integer(ratio.into(), Type::LONG));
        }
        self.anchor(&array);
        // These qualifiers and this detour keep -Wcast-qual and -Wcast-align quiet.
        let is_void = from.is_some_and(|it| matches!(unit.kind(it), TypeKind::Void));
        let detour = if is_void { "" } else { "(const void *)" };
        let text = format!("((const {} *){detour}{})", element.name, array.origin.text);
        let origin = Origin { text, addressable: false, ..array.origin };
        let root = Root::Outside(Path { origin, ty: unit.tree[pointer].ty, decl: None, copied: false });
        Ok(Place::Element(Element { root, route: vec![Turn::Index], subscripts: vec![offset] }))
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
        let origin =
            Origin { text: format!("({} != 0)", array.origin.text), addressable: false, ..array.origin };
        let is_set = Expr::new(ExprKind::Var(self.input(origin, Type::INT)), Type::INT);
        Ok(Expr::binary(BinaryOp::Greater, is_set, Expr::integer(0, Type::INT)))
    }
}
