//! Structs as values. One that is declared in the nest, passed or returned becomes a scalar for each member.

use ir::{Access, Expr, Node, Position, Reason, Type};
use itertools::Itertools;
use rucc_sema::{DeclId, ExprId};
use rucc_types::{TypeId, TypeKind};

use super::Unit;
use super::lvalue::Lvalue;
use super::translate::{Binding, Result, Translator, check_subscripts, unsupported};

const MAX_MEMBERS: usize = 16;

impl Unit<'_> {
    pub(super) fn is_struct(&self, ty: TypeId) -> bool {
        matches!(self.kind(ty), TypeKind::Record(_))
    }

    /// Whether it is a struct of a few numbers, or of structs of those.
    pub(super) fn is_small_struct(&self, ty: TypeId) -> bool {
        self.is_struct(ty) && self.offsets(ty).is_ok()
    }

    fn fields(&self, ty: TypeId) -> std::ops::Range<u32> {
        let TypeKind::Record(id) = self.kind(ty) else { return 0..0 };
        0..self.types.record_info(id).fields.len() as u32
    }

    /// The offset of each number in it, at any depth.
    fn offsets(&self, ty: TypeId) -> std::result::Result<Vec<i64>, Reason> {
        let unsuitable = Reason::Unsupported("a whole struct that holds more than a few numbers");
        let is_number = self.plain_type(ty).is_ok_and(|number| number.bytes <= 8);
        let mut all = Vec::from_iter(is_number.then_some(0));
        for index in self.fields(ty) {
            let (_, inner, start) = self.field(ty, index)?;
            all.extend(self.offsets(inner)?.into_iter().map(|offset| start + offset));
        }
        if (1..=MAX_MEMBERS).contains(&all.len()) { Ok(all) } else { Err(unsuitable) }
    }
}

impl Translator<'_> {
    /// A place for a number or a struct that no code outside the nest sees.
    pub(super) fn temporary(&mut self, name: &str, ty: TypeId, at: Position) -> Result<Lvalue> {
        let unit = self.unit;
        if !unit.is_struct(ty) {
            let element = unit.plain_type(ty).map_err(|reason| reason.at(at))?;
            return Ok(Lvalue::Scalar(self.nest.add_private(name, element, vec![])));
        }
        unit.offsets(ty).map_err(|reason| reason.at(at))?;
        let member = |index| {
            let (field, inner, _) = unit.field(ty, index).map_err(|reason| reason.at(at))?;
            self.temporary(&format!("{name}.{field}"), inner, at)
        };
        Ok(Lvalue::Members(unit.fields(ty).map(member).collect::<Result<_>>()?))
    }

    /// A variable or a compound literal. As in C, a member that the initializer leaves out is zero.
    pub(super) fn local_struct(&mut self, decl: DeclId, at: Position) -> Result<Lvalue> {
        let (unit, declared) = (self.unit, &self.unit.tree[decl]);
        let name = if declared.name.is_some() { unit.name(decl) } else { "literal".into() };
        let place = self.temporary(&name, declared.ty, at)?;
        self.bindings.insert(decl, Binding::Struct(place.clone()));
        let offsets = unit.offsets(declared.ty).map_err(|reason| reason.at(at))?;
        let mut values = vec![None; offsets.len()];
        for entry in declared.init.iter().flat_map(|&list| &unit.tree[list]) {
            let first = offsets.iter().position(|&offset| offset as u64 == entry.offset);
            let own = self.sequenced(|this| this.values(entry.value))?;
            let slots = &mut values[first.ok_or(Reason::Unreadable.at(at))?..];
            // Compilers differ in how much of the earlier value they keep.
            if slots.iter_mut().zip(own).any(|(slot, value)| slot.replace(value).is_some()) {
                return unsupported("an initializer that gives a member twice", at);
            }
        }
        let values = values.into_iter().map(|value| value.unwrap_or(Expr::integer(0, Type::INT)));
        self.fill(&place, values.collect(), at);
        Ok(place)
    }

    /// A temporary that holds the value of the expression.
    pub(super) fn copy_of(&mut self, name: &str, expr: ExprId) -> Result<Lvalue> {
        let (values, at) = (self.values(expr)?, self.unit.position(expr));
        let copy = self.temporary(name, self.unit.tree[expr].ty, at)?;
        self.fill(&copy, values, at);
        Ok(copy)
    }

    pub(super) fn chosen_struct(&mut self, cond: ExprId, arms: [ExprId; 2], at: Position) -> Result<Lvalue> {
        let condition = self.sequenced(|this| this.truth(cond))?;
        let chosen = self.temporary("chosen", self.unit.tree[arms[0]].ty, at)?;
        let [then, otherwise] = arms.map(|arm| {
            self.nested(|this| {
                this.sequenced(|this| this.values(arm)).map(|values| this.fill(&chosen, values, at))
            })
        });
        self.out.push(Node::If { condition, then: then?.0, otherwise: otherwise?.0, at });
        Ok(chosen)
    }

    pub(super) fn fill(&mut self, temporary: &Lvalue, values: Vec<Expr>, at: Position) {
        for (scalar, value) in temporary.scalars().into_iter().zip(values) {
            self.store(Access::scalar(scalar, at), value);
        }
    }

    /// The value of each member, or that of a number.
    pub(super) fn values(&mut self, expr: ExprId) -> Result<Vec<Expr>> {
        let (ty, at) = (self.unit.tree[expr].ty, self.unit.position(expr));
        if !self.unit.is_struct(ty) {
            return Ok(vec![self.value(expr)?]);
        }
        let place = self.place(self.unit.unconverted(expr))?;
        self.parts(place, ty, at)?.into_iter().map(|(part, ty)| self.read_place(part, ty, at)).collect()
    }

    pub(super) fn assign_struct(&mut self, lvalue: ExprId, value: ExprId) -> Result<()> {
        let (unit, ty, at) = (self.unit, self.unit.tree[lvalue].ty, self.unit.position(lvalue));
        // Which struct is read may depend on a member that is about to change.
        let (copy, place) = (self.copy_of("copied", value)?, self.place(lvalue)?);
        let parts = self.parts(place.clone(), ty, at)?.into_iter();
        let targets = parts.map(|(part, ty)| self.target_place(part, ty, at)).collect::<Result<Vec<_>>>()?;
        let bytes: i64 =
            targets.iter().map(|target| i64::from(self.nest.arrays[target.array].element.bytes)).sum();
        // The original copies those bytes too, and the program may look at them.
        if !matches!(place, Lvalue::Members(_)) && unit.size_of(ty) != Ok(bytes) {
            return unsupported("a whole struct with padding", at);
        }
        check_subscripts(&targets, at)?;
        for (target, scalar) in targets.into_iter().zip(copy.scalars()) {
            self.store(target, self.nest.load(Access::scalar(scalar, at)));
        }
        Ok(())
    }

    /// The place and the type of each number in a small struct.
    fn parts(&mut self, whole: Lvalue, ty: TypeId, at: Position) -> Result<Vec<(Lvalue, TypeId)>> {
        let unit = self.unit;
        if !unit.is_struct(ty) {
            return Ok(vec![(whole, ty)]);
        }
        unit.offsets(ty).map_err(|reason| reason.at(at))?;
        let member = |index| {
            let (_, inner, _) = unit.field(ty, index).map_err(|reason| reason.at(at))?;
            self.member(whole.clone(), ty, index, at).and_then(|member| self.parts(member, inner, at))
        };
        unit.fields(ty).map(member).flatten_ok().collect()
    }
}
