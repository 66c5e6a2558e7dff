//! Lvalues of C to variables, arrays and accesses.

use rucc_ast::{BinaryOp as Binary, UnaryOp as Unary};
use rucc_sema::{Conversion, DeclId, ExprId, ExprKind as C, Linkage};
use rucc_types::{ArrayLen, Qualifiers, TypeId, TypeKind};

use super::translate::{Result, Translator};
use crate::ir::{
    Access, Affine, Array, ArrayId, ArrayKind, BinaryOp, Expr, ExprKind, Origin, Position, Reason, Type, Var,
    VarKind,
};

impl Translator<'_> {
    /// The value of an lvalue.
    pub(super) fn read(&mut self, lvalue: ExprId) -> Result<Expr> {
        if let C::Decl(decl) = self.unit.tree[lvalue].kind {
            let ty = self.scalar_type(decl, self.unit.position(lvalue))?;
            if let Some(&(_, counter)) = self.open.iter().find(|(open, _)| *open == decl) {
                return Ok(Expr::new(ExprKind::Var(counter), ty));
            }
            if !self.changes(decl) {
                let input = Var { name: self.unit.name(decl), ty, kind: VarKind::Input(self.origin(decl)) };
                let var = *self.inputs.entry(decl).or_insert_with(|| self.nest.vars.add(input));
                return Ok(Expr::new(ExprKind::Var(var), ty));
            }
        }
        let access = self.target(lvalue)?;
        Ok(self.nest.load(access))
    }

    /// The element or scalar that an lvalue names.
    pub(super) fn target(&mut self, lvalue: ExprId) -> Result<Access> {
        let at = self.unit.position(lvalue);
        if let C::Decl(decl) = self.unit.tree[lvalue].kind {
            self.scalars.push((decl, at));
            return Ok(Access { array: self.scalar(decl, at)?, subscripts: vec![], at });
        }
        let access = self.element(lvalue)?;
        self.type_of(lvalue)?;
        Ok(Access { at, ..access })
    }

    /// An array, a row of one, or an element: the subscripts are as many as have been applied.
    fn element(&mut self, lvalue: ExprId) -> Result<Access> {
        let at = self.unit.position(lvalue);
        match self.unit.tree[lvalue].kind {
            C::Decl(decl) => Ok(Access { array: self.array(decl, at)?, subscripts: vec![], at }),
            C::Subscript { base, index } => self.offset(base, BinaryOp::Add, index),
            C::Unary { op: Unary::Deref, operand } => self.pointee(operand),
            C::Member { .. } => Err(Reason::Unsupported("a member of a struct").at(at)),
            _ => Err(Reason::Unsupported("a literal array or string").at(at)),
        }
    }

    /// What a pointer points at.
    fn pointee(&mut self, pointer: ExprId) -> Result<Access> {
        let (tree, at) = (&self.unit.tree, self.unit.position(pointer));
        let is_pointer = |side: ExprId| matches!(self.unit.kind(tree[side].ty), TypeKind::Pointer(_));
        match tree[pointer].kind {
            C::Convert { kind: Conversion::Lvalue, operand } if !matches!(tree[operand].kind, C::Decl(_)) => {
                self.element(operand)
                    .and(Err(Reason::Unsupported("a pointer that is loaded from memory").at(at)))
            }
            C::Convert { kind: Conversion::Lvalue | Conversion::ArrayDecay, operand } => {
                let mut first = self.element(operand)?;
                first.subscripts.push(Expr::integer(0, Type::LONG));
                Ok(first)
            }
            C::Binary { op: Binary::Add, lhs, rhs } if is_pointer(rhs) => {
                self.offset(rhs, BinaryOp::Add, lhs)
            }
            C::Binary { op: Binary::Add, lhs, rhs } => self.offset(lhs, BinaryOp::Add, rhs),
            C::Binary { op: Binary::Sub, lhs, rhs } => self.offset(lhs, BinaryOp::Subtract, rhs),
            C::Unary { op: Unary::PreInc | Unary::PreDec | Unary::PostInc | Unary::PostDec, .. } => {
                Err(Reason::NestedSideEffect.at(at))
            }
            _ => Err(Reason::Unsupported("a pointer that is cast or computed").at(at)),
        }
    }

    fn offset(&mut self, pointer: ExprId, op: BinaryOp, distance: ExprId) -> Result<Access> {
        let mut access = self.pointee(pointer)?;
        let distance = self.value(distance)?.cast(Type::LONG);
        let last = access.subscripts.pop().expect("a pointer has a subscript");
        let from_zero = op == BinaryOp::Add && last.kind == ExprKind::Integer(0);
        access.subscripts.push(if from_zero { distance } else { Expr::binary(op, last, distance) });
        Ok(access)
    }

    pub(super) fn is_local(&self, decl: DeclId) -> bool {
        self.span.contains(&(self.unit.tree.decl_span(decl).lo as usize))
    }

    fn changes(&self, decl: DeclId) -> bool {
        self.is_local(decl) || self.unit.mentions.is_assigned(decl, self.span.clone())
    }

    fn origin(&self, decl: DeclId) -> Origin {
        let declared = &self.unit.tree[decl];
        let reachable = declared.linkage == Linkage::External || self.unit.mentions.has_address_taken(decl);
        let addressable = reachable && !self.unit.is_qualified(declared.ty, Qualifiers::CONST);
        Origin { text: self.unit.name(decl), addressable }
    }

    pub(super) fn unsupported_type(&self, ty: TypeId) -> Reason {
        Reason::Unsupported(match self.unit.kind(ty) {
            TypeKind::Pointer(_) => "a pointer as a value, or a table of pointers",
            TypeKind::Array { .. } => "an array that is declared inside the loop",
            TypeKind::Record(_) => "a struct or union",
            TypeKind::Complex(_) => "a complex number",
            TypeKind::Vector { .. } => "a vector type",
            _ => "an unusual type",
        })
    }

    /// The type of the scalars that a variable holds or leads to.
    fn plain_type(&self, decl: DeclId, ty: TypeId, at: Position) -> Result<Type> {
        let ordered = |ty| {
            self.unit.is_qualified(ty, Qualifiers::VOLATILE)
                || matches!(self.unit.kind(ty), TypeKind::Atomic(_))
        };
        if ordered(ty) || ordered(self.unit.tree[decl].ty) {
            return Err(Reason::Volatile(self.unit.name(decl)).at(at));
        }
        if self.unit.types.may_alias(ty) || self.unit.types.align_override(ty).is_some() {
            return Err(Reason::Unsupported("a type with its own aliasing or alignment").at(at));
        }
        self.unit.arithmetic(ty).ok_or_else(|| self.unsupported_type(ty).at(at))
    }

    pub(super) fn scalar_type(&self, decl: DeclId, at: Position) -> Result<Type> {
        let ty = self.unit.tree[decl].ty;
        if matches!(self.unit.kind(ty), TypeKind::Pointer(_)) && self.changes(decl) {
            return Err(Reason::PointerChanges(self.unit.name(decl)).at(at));
        }
        self.plain_type(decl, ty, at)
    }

    /// The storage of a scalar that the nest assigns.
    pub(super) fn scalar(&mut self, decl: DeclId, at: Position) -> Result<ArrayId> {
        if let Some(&known) = self.arrays.get(&decl) {
            return Ok(known);
        }
        let element = self.scalar_type(decl, at)?;
        let kind = match self.is_local(decl) {
            true => ArrayKind::Private { counters: vec![] },
            false => ArrayKind::Scalar {
                origin: self.origin(decl),
                live: self.unit.is_live_after(decl, self.last),
            },
        };
        if matches!(kind, ArrayKind::Scalar { live: true, .. }) && self.is_register(decl) {
            return Err(Reason::Unsupported("a `register` variable that is read after the loop").at(at));
        }
        let array = self.nest.arrays.add(Array {
            name: self.unit.name(decl),
            element,
            extents: vec![],
            kind,
            made_up: false,
        });
        self.arrays.insert(decl, array);
        Ok(array)
    }

    /// rucc's tree does not keep the keyword, so look back through the declaration for it.
    fn is_register(&self, decl: DeclId) -> bool {
        let before = &self.unit.tokens[..self.unit.token_index(self.unit.tree.decl_span(decl).hi as usize)];
        let words = before.iter().rev().skip(1).map(|token| self.unit.spelling(token));
        words.take_while(|word| !matches!(*word, b";" | b"{" | b"}")).any(|word| word == b"register")
    }

    /// The memory that an array or pointer variable leads to.
    fn array(&mut self, decl: DeclId, at: Position) -> Result<ArrayId> {
        if let Some(&known) = self.arrays.get(&decl) {
            return Ok(known);
        }
        let (unit, name) = (self.unit, self.unit.name(decl));
        if self.changes(decl) {
            return Err(Reason::PointerChanges(name).at(at));
        }
        let ty = unit.tree[decl].ty;
        let (kind, mut row) = match unit.kind(ty) {
            TypeKind::Array { elem, .. } => {
                (ArrayKind::Object(Origin { text: name.clone(), addressable: false }), elem)
            }
            TypeKind::Pointer(pointee) => {
                let origin = self.origin(decl);
                let parameter = unit.tree[unit.tree[self.last.owner].params].contains(&decl)
                    && !origin.addressable
                    && !unit.mentions.is_assigned(decl, 0..usize::MAX);
                let exclusive = parameter && unit.is_qualified(ty, Qualifiers::RESTRICT);
                let written = rucc_types::pointee_as_written(&unit.types, ty).unwrap_or(pointee);
                (ArrayKind::Pointer { origin, parameter, exclusive }, written)
            }
            _ => return Err(self.unsupported_type(ty).at(at)),
        };
        let mut extents = Vec::new();
        while let TypeKind::Array { elem, len } = unit.kind(row) {
            extents.push(match len {
                ArrayLen::Fixed(length) => Affine::from(length as i64),
                _ => self.run_time_extent(&name, extents.len() + 1),
            });
            row = elem;
        }
        let element = self.plain_type(decl, row, at)?;
        let array = self.nest.arrays.add(Array { name, element, extents, kind, made_up: false });
        self.arrays.insert(decl, array);
        Ok(array)
    }

    /// A VLA keeps the length that it was declared with, whatever became of the variable that gave it.
    fn run_time_extent(&mut self, array: &str, dimension: usize) -> Affine {
        let row = format!("{array}{}", "[0]".repeat(dimension));
        let origin = Origin {
            text: format!("(long)(sizeof {row} / (sizeof {row}[0] + !sizeof {row}[0]))"),
            addressable: false,
        };
        let name = format!("{array}_length{dimension}");
        self.nest.vars.add(Var { name, ty: Type::LONG, kind: VarKind::Input(origin) }).into()
    }
}
