//! Variables that are declared inside a nest: scalars, pointers, scratch arrays and constant tables.

use ir::{Access, Affine, Array, ArrayKind, Expr, ExprKind, Position, Reason, Type};
use rucc_sema::{DeclId, DeclKind, StorageDuration};
use rucc_types::{Qualifiers, TypeKind};

use super::lvalue::Lvalue;
use super::syntax::bytes;
use super::translate::{Binding, Result, Translator, unsupported};

/// The most elements that an initializer may give, or leave zero.
const MAX_INITIALIZED: i64 = 81;

impl Translator<'_> {
    pub(super) fn declaration(&mut self, decl: DeclId) -> Result<()> {
        if self.declare_object(decl)? {
            return Ok(());
        }
        let (unit, variable) = (self.unit, &self.unit.tree[decl]);
        let at = unit.declared_at(decl);
        let table = self.constant_table(decl);
        let plain = variable.duration == StorageDuration::Automatic
            || unit.is_qualified(variable.ty, Qualifiers::CONST)
                && variable.init.is_some()
                && !self.may_round_otherwise(decl);
        if variable.kind != DeclKind::Object || !plain || variable.cleanup.is_some() {
            return unsupported("a declaration that is not of a plain local variable", at);
        }
        self.forget_value(decl);
        self.full_statement(|this| match (unit.kind(variable.ty), unit.initializer(decl)) {
            (TypeKind::Array { .. }, _) => this.local_array(decl, table, at),
            (TypeKind::Record(_), _) => this.local_struct(decl, at).map(drop),
            (TypeKind::Pointer(_), _) if unit.is_ordered(variable.ty) => {
                Err(Reason::Volatile(unit.name(decl)).at(at))
            }
            (TypeKind::Pointer(_), Some(value)) if this.track_pointer(&Lvalue::Local(decl), value) => Ok(()),
            (TypeKind::Pointer(_), Some(value)) => {
                this.pointee(value).and_then(|place| this.bind_pointer(decl, place, at))
            }
            (TypeKind::Pointer(_), None) => {
                this.bindings.remove(&decl);
                Ok(())
            }
            (_, Some(value)) if this.declare_selector(decl, value) => Ok(()),
            (_, value) => {
                let scalar = this.local_scalar(decl, at)?;
                // Any value will do for an uninitialized variable, and giving one shows that the old one is dead.
                let value = value.map_or(Ok(Expr::integer(0, Type::INT)), |value| this.value(value))?;
                this.store(scalar, value);
                Ok(())
            }
        })
    }

    pub(super) fn local_scalar(&mut self, decl: DeclId, at: Position) -> Result<Access> {
        let name = self.unit.name(decl);
        let element = self.checked_type(&Lvalue::Local(decl), self.unit.tree[decl].ty, at)?;
        let scalar = self.nest.arrays.add(Array::new(name, element, ArrayKind::Private { counters: vec![] }));
        self.bindings.insert(decl, Binding::Scalar(scalar));
        Ok(Access::scalar(scalar, at))
    }

    fn local_array(&mut self, decl: DeclId, contents: Option<Vec<Expr>>, at: Position) -> Result<()> {
        let (lengths, element) = self.unit.dimensions(self.unit.tree[decl].ty);
        let element = self.unit.plain_type(element).map_err(|reason| reason.at(at))?;
        let counters = self.open.iter().map(|(_, counter)| *counter).collect();
        // A length that is not a constant is left to be found from the subscripts.
        let extents = lengths.iter().map(|length| Affine::from(length.unwrap_or(0))).collect();
        let array = Array {
            extents,
            contents: contents.clone(),
            ..Array::new(self.unit.name(decl), element, ArrayKind::Private { counters })
        };
        let array = self.nest.arrays.add(array);
        self.bindings.insert(decl, Binding::Array(array));
        if self.unit.tree[decl].init.is_none() {
            return Ok(());
        }
        let values = contents.map_or_else(|| self.initial_values(decl), Ok)?;
        for (mut place, value) in values.into_iter().enumerate() {
            let mut subscripts = Vec::new();
            for length in lengths.iter().rev().map(|length| length.unwrap_or(1) as usize) {
                subscripts.insert(0, Expr::integer((place % length) as i128, Type::LONG));
                place /= length;
            }
            self.store(Access { array, subscripts, at }, value);
        }
        Ok(())
    }

    /// Every element of a small array, in order, as its initializer gives it.
    fn initial_values(&mut self, decl: DeclId) -> Result<Vec<Expr>> {
        let (unit, at) = (self.unit, self.unit.declared_at(decl));
        let (lengths, element) = unit.dimensions(unit.tree[decl].ty);
        let element = unit.plain_type(element).map_err(|reason| reason.at(at))?;
        let count = lengths.into_iter().try_fold(1i64, |count, length| count.checked_mul(length?));
        let count = count.filter(|&count| count <= MAX_INITIALIZED);
        let too_large =
            || Reason::Unsupported("a large initialized array that is declared inside the loop").at(at);
        let mut values = vec![Expr::number(0, element); count.ok_or_else(too_large)? as usize];
        for entry in &unit.tree[unit.tree[decl].init.ok_or_else(too_large)?] {
            let value = self.sequenced(|this| this.value(entry.value))?.cast(element);
            *values.get_mut(entry.offset as usize / usize::from(element.bytes)).ok_or_else(too_large)? =
                value;
        }
        Ok(values)
    }

    /// Whether the initializer of a static object could give other values in our code. The host evaluates it at compile
    /// time, whereas our code would follow the rounding mode that the program has set.
    fn may_round_otherwise(&self, decl: DeclId) -> bool {
        let (unit, element) = (self.unit, self.unit.dimensions(self.unit.tree[decl].ty).1);
        unit.dialect.has_dynamic_rounding
            && (unit.is_struct(element) || unit.arithmetic(element).is_some_and(Type::is_float))
    }

    /// The elements of a small `const` array whose initializer is all constants.
    pub(super) fn constant_table(&mut self, decl: DeclId) -> Option<Vec<Expr>> {
        let (unit, declared) = (self.unit, &self.unit.tree[decl]);
        let is_table = matches!(unit.kind(declared.ty), TypeKind::Array { .. })
            && unit.is_qualified(declared.ty, Qualifiers::CONST);
        let mut entries =
            unit.tree[declared.init?].iter().map(|entry| bytes(unit.tree.expr_span(entry.value)));
        let is_small = unit.size_of(declared.ty).is_ok_and(|bytes| bytes <= 16 * MAX_INITIALIZED);
        if !is_table
            || declared.duration != StorageDuration::Automatic && self.may_round_otherwise(decl)
            || !is_small
            || unit.is_replaceable(decl)
            || entries
                .any(|span| unit.names_anything(span.clone()) || unit.check_nothing_is_dropped(span).is_err())
        {
            return None;
        }
        let varies =
            |part: &Expr| matches!(part.kind, ExprKind::Var(_) | ExprKind::Load(_) | ExprKind::Call(..));
        self.initial_values(decl).ok().filter(|values| !values.iter().flat_map(Expr::parts).any(varies))
    }
}
