//! Pointers. The IR has none: a pointer's value is the place that it points at.
//!
//! A pointer that the nest moves is a [`Cursor`]: it stays within one array, and its subscripts
//! become integer scalars, which `normalize` then treats like any others.

use ir::{
    Access, Array, ArrayId, ArrayKind, Assign, BinaryOp, Expr, ExprKind, Node, Origin, Place, Position,
    Reason, Type,
};
use rucc_ast::{BinaryOp as Binary, UnaryOp as Unary};
use rucc_sema::{Conversion, DeclId, ExprId, ExprKind as C, StorageDuration};

use super::lvalue::{Element, Lvalue, Path, Projection, Root};
use super::mentions::increment;
use super::translate::{Binding, Purpose, Result, Translator, unsupported};

/// A longer subscript goes into a scalar: in a chain of pointers, repeating it could double its size at each link.
const MAX_REPEATED: usize = 200;

#[derive(Clone)]
pub(super) struct Cursor {
    root: Root,
    route: Vec<Projection>,
    subscripts: Vec<ArrayId>,
    /// The scope that pointed it into this array. Once that has ended, it might point anywhere.
    block: usize,
}

impl Translator<'_> {
    /// What a pointer points at.
    pub(super) fn pointee(&mut self, pointer: ExprId) -> Result<Lvalue> {
        let (unit, at) = (self.unit, self.unit.position(pointer));
        match unit.tree[pointer].kind {
            C::Convert { kind: Conversion::Lvalue, operand } => {
                let variable = self.pointer_place(operand)?;
                self.stored_pointee(variable, operand)
            }
            C::Cond { cond, then, otherwise } => {
                match self.sequenced(|this| this.truth(cond))?.as_integer() {
                    Some(value) => self.pointee(if value == 0 { otherwise } else { then }),
                    None => unsupported("a choice between pointers", at),
                }
            }
            C::Convert { kind: Conversion::ArrayDecay, operand } => {
                let array = self.place(operand)?;
                self.first_element(array, at)
            }
            _ if unit.uncast(pointer) != pointer => self.converted_pointee(pointer),
            C::Unary { op: Unary::AddrOf, operand } => self.place(operand),
            C::Binary { op: Binary::Add, lhs, rhs } if unit.is_pointer(rhs) => {
                self.offset(rhs, BinaryOp::Add, lhs)
            }
            C::Binary { op: Binary::Add, lhs, rhs } => self.offset(lhs, BinaryOp::Add, rhs),
            C::Binary { op: Binary::Sub, lhs, rhs } => self.offset(lhs, BinaryOp::Subtract, rhs),
            C::Unary { op, operand } if increment(op).is_some() => {
                let offset = self.deferred_increment(op, operand)?;
                let cursor = self.cursor_of(operand)?;
                let mut element = self.cursor_element(&cursor, at);
                element.subscripts.pop();
                element.subscripts.push(offset);
                Ok(Lvalue::Element(element))
            }
            _ => match unit.as_call(pointer) {
                Some(call) => self.inline_pointer(call),
                None => unsupported("a pointer that is cast or computed", at),
            },
        }
    }

    /// What the pointer in `variable`, which is the place of `lvalue`, points at.
    pub(super) fn stored_pointee(&mut self, variable: Lvalue, lvalue: ExprId) -> Result<Lvalue> {
        let at = self.unit.position(lvalue);
        if let Some(buffer) = self.buffer_of(&variable, self.unit.tree[lvalue].ty, at)? {
            return self.first_element(Lvalue::Fixed(buffer), at);
        }
        match variable {
            Lvalue::Local(decl) => self.variable_pointee(decl, at),
            Lvalue::Fixed(path) if self.unit.is_ordered(path.ty) => {
                Err(Reason::Volatile(path.origin.to_string()).at(at))
            }
            Lvalue::Fixed(path) if self.changes(&path) => self.moving_pointee(&path, at),
            place => self.first_element(place, at),
        }
    }

    pub(super) fn first_element(&mut self, array: Lvalue, at: Position) -> Result<Lvalue> {
        let start = |root| Element { root, route: vec![], subscripts: vec![] };
        let mut element = match array {
            Lvalue::Element(element) => element,
            Lvalue::Fixed(path) => start(Root::Outside(path)),
            Lvalue::Scalar(_) | Lvalue::Members(_) => return Err(Reason::Unreadable.at(at)),
            Lvalue::Local(decl) => match self.bindings.get(&decl) {
                Some(Binding::Array(array)) => start(Root::Local(*array)),
                _ => return Err(self.unit.unsupported_type(self.unit.tree[decl].ty).at(at)),
            },
        };
        element.route.push(Projection::Index);
        element.subscripts.push(Expr::integer(0, Type::LONG));
        Ok(Lvalue::Element(element))
    }

    pub(super) fn offset(&mut self, pointer: ExprId, op: BinaryOp, distance: ExprId) -> Result<Lvalue> {
        let place = self.pointee(pointer)?;
        let distance = self.index_expr(|this| this.value(distance))?.cast(Type::LONG);
        match place {
            _ if distance.kind == ExprKind::Integer(0) => Ok(place),
            Lvalue::Element(mut element) if element.route.last() == Some(&Projection::Index) => {
                let last = element.subscripts.pop().expect("an index has a subscript");
                let from_zero = op == BinaryOp::Add && last.kind == ExprKind::Integer(0);
                element.subscripts.push(if from_zero { distance } else { Expr::binary(op, last, distance) });
                Ok(Lvalue::Element(element))
            }
            _ => {
                unsupported("arithmetic on the address of a variable or member", self.unit.position(pointer))
            }
        }
    }

    /// The cursor of a pointer, while the scope that set it is open.
    fn cursor(&self, decl: DeclId) -> Option<&Cursor> {
        let Binding::Cursor(cursor) = self.bindings.get(&decl)? else { return None };
        self.scopes.contains(&cursor.block).then_some(cursor)
    }

    fn variable_pointee(&mut self, decl: DeclId, at: Position) -> Result<Lvalue> {
        match (self.bindings.get(&decl), self.cursor(decl)) {
            (Some(Binding::Pointer(place)), _) => Ok(place.clone()),
            (_, Some(cursor)) => Ok(Lvalue::Element(self.cursor_element(cursor, at))),
            _ => Err(Reason::PointerChanges(self.unit.name(decl)).at(at)),
        }
    }

    /// An outside pointer that the nest uses before setting it is an offset from its value on entry.
    fn moving_pointee(&mut self, path: &Path, at: Position) -> Result<Lvalue> {
        let decl = self.plain_pointer(path, at)?;
        if !self.bindings.contains_key(&decl) {
            let offset = self.nest.add_private(format!("{}_offset", path.origin), Type::LONG, vec![]);
            if self.unit.is_live_after(decl, self.last) {
                self.require_address(decl, at)?;
                let kind = ArrayKind::Advance { pointer: Origin::value(path.place().clone()) };
                self.nest.arrays[offset] = Array::new(&self.nest.arrays[offset].name, Type::LONG, kind);
            }
            self.prologue
                .push(Node::Assign(Assign::new(Access::scalar(offset, at), Expr::integer(0, Type::LONG))));
            let (root, route) = (Root::Outside(path.clone()), vec![Projection::Index]);
            let cursor = Cursor { root, route, subscripts: vec![offset], block: 0 };
            self.bindings.insert(decl, Binding::Cursor(cursor));
        }
        self.variable_pointee(decl, at)
    }

    /// The variable, if nothing but its own name can reach it.
    fn plain_pointer(&self, path: &Path, at: Position) -> Result<DeclId> {
        let plain = |decl: &DeclId| {
            !path.origin.addressable && self.unit.tree[*decl].duration == StorageDuration::Automatic
        };
        path.decl.filter(plain).ok_or_else(|| Reason::PointerChanges(path.origin.to_string()).at(at))
    }

    fn cursor_element(&self, cursor: &Cursor, at: Position) -> Element {
        let subscripts =
            cursor.subscripts.iter().map(|&scalar| self.nest.load(Access::scalar(scalar, at))).collect();
        Element { root: cursor.root.clone(), route: cursor.route.clone(), subscripts }
    }

    /// The variable that an assignment moves.
    fn pointer_variable(&mut self, place: Lvalue, at: Position) -> Result<DeclId> {
        self.stop_tracking(&place);
        match place {
            Lvalue::Local(decl) => Ok(decl),
            Lvalue::Fixed(path) => self.plain_pointer(&path, at),
            _ => unsupported("a store of a pointer", at),
        }
    }

    fn cursor_of(&mut self, lvalue: ExprId) -> Result<Cursor> {
        let (place, at) = (self.pointer_place(lvalue)?, self.unit.position(lvalue));
        let decl = self.pointer_variable(place, at)?;
        if !self.is_local(decl) {
            self.moving_pointee(&self.path(decl, at)?, at)?;
        }
        let cursor = self.cursor(decl).filter(|cursor| cursor.route.last() == Some(&Projection::Index));
        cursor.cloned().ok_or_else(|| Reason::PointerChanges(self.unit.name(decl)).at(at))
    }

    /// The scalar that arithmetic on a pointer variable changes.
    pub(super) fn cursor_offset(&mut self, lvalue: ExprId) -> Result<Access> {
        let offset = self.cursor_of(lvalue)?.subscripts.pop().expect("an index has a subscript");
        Ok(Access::scalar(offset, self.unit.position(lvalue)))
    }

    pub(super) fn assign_pointer(&mut self, lvalue: ExprId, op: Option<Binary>, value: ExprId) -> Result<()> {
        if let Some(op) = op {
            let (offset, distance) =
                (self.cursor_offset(lvalue)?, self.index_expr(|this| this.value(value))?.cast(Type::LONG));
            let old = self.nest.load(offset.clone());
            self.store(offset, Expr::binary(super::expression::binary_operator(op), old, distance));
            return Ok(());
        }
        let (variable, at) = (self.pointer_place(lvalue)?, self.unit.position(lvalue));
        if self.track_pointer(&variable, value) {
            return Ok(());
        }
        let (decl, place) = (self.pointer_variable(variable, at)?, self.pointee(value)?);
        self.point(decl, place, at)
    }

    /// Gives a pointer variable its first value.
    pub(super) fn bind_pointer(&mut self, decl: DeclId, place: Lvalue, at: Position) -> Result<()> {
        let is_costly =
            |subscript: &Expr| subscript.loads().next().is_some() || subscript.parts().count() > MAX_REPEATED;
        let needs_scalars =
            matches!(&place, Lvalue::Element(element) if element.subscripts.iter().any(is_costly));
        self.bindings.remove(&decl);
        if needs_scalars || self.unit.mentions.is_assigned(decl, 0..usize::MAX) {
            return self.point(decl, place, at);
        }
        self.bindings.insert(decl, Binding::Pointer(place));
        Ok(())
    }

    fn point(&mut self, decl: DeclId, place: Lvalue, at: Position) -> Result<()> {
        let (name, block) = (self.unit.name(decl), self.scopes[self.scopes.len() - 1]);
        let changes = || Reason::PointerChanges(name.clone()).at(at);
        let Lvalue::Element(Element { root, route, subscripts }) = place else { return Err(changes()) };
        let is_result = || {
            !self.is_local(decl)
                && self.purpose != Purpose::Analysis
                && self.unit.is_live_after(decl, self.last)
        };
        let scalars = match self.cursor(decl) {
            Some(old) if (&old.root, &old.route) == (&root, &route) => old.subscripts.clone(),
            // Where this scope is skipped or repeated, the pointer would still point into its old array.
            Some(old) if old.block != block || block == 0 => return Err(changes()),
            _ if matches!(self.bindings.get(&decl), Some(Binding::Pointer(_))) || is_result() => {
                return Err(changes());
            }
            _ => {
                let add = |_| self.nest.add_private(format!("{name}_offset"), Type::LONG, vec![]);
                let scalars: Vec<_> = subscripts.iter().map(add).collect();
                let cursor = Cursor { root, route, subscripts: scalars.clone(), block };
                self.bindings.insert(decl, Binding::Cursor(cursor));
                scalars
            }
        };
        // A subscript may read its own old value or that of a later one, as in `row = table[*row]`, but no earlier one.
        for (nth, value) in subscripts.into_iter().enumerate() {
            if value.loads().any(|load| scalars[..nth].contains(&load.array)) {
                return Err(changes());
            }
            self.store(Access::scalar(scalars[nth], at), value);
        }
        Ok(())
    }

    /// Two integers that compare and subtract as the two pointers do.
    pub(super) fn pointer_offsets(&mut self, left: ExprId, right: ExprId) -> Result<[Expr; 2]> {
        let refusal = Reason::Unsupported("a pointer as a value").at(self.unit.position(left));
        let pair = self.pointee(left)?.in_array().zip(self.pointee(right)?.in_array());
        let pair = pair.filter(|_| self.unit.point_alike(left, right));
        let Some(((first, near), (second, far))) = pair else { return Err(refusal) };
        match (first, second) {
            (a, b) if a == b => Ok([near, far]),
            // Only in a bound, where the two are sure to lie in one array.
            (Root::Outside(a), Root::Outside(b)) if self.in_index => {
                let distance =
                    Origin::value(Place::Distance(Box::new([b.place().clone(), a.place().clone()])));
                let pointers = [a, b].into_iter().filter(|path| self.unit.is_pointer_type(path.ty));
                self.nest.base_pointers.extend(pointers.map(|path| path.origin));
                let distance = Expr::new(ExprKind::Var(self.input(distance, Type::LONG)), Type::LONG);
                Ok([near, Expr::binary(BinaryOp::Add, far, distance)])
            }
            _ => Err(refusal),
        }
    }
}
