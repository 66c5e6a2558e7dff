//! Structs as values. One that is declared in the nest, passed or returned becomes a scalar for each member.

use ir::{Access, Expr, Node, Position, Reason, Type};
use rucc_sema::{DeclId, ExprId};
use rucc_types::{TypeId, TypeKind};

use super::Unit;
use super::lvalue::Lvalue;
use super::translate::{Binding, Result, Translator, unsupported};

const MAX_MEMBERS: usize = 16;

/// A number in a struct, at any depth.
struct Member {
    /// The struct and the field at each level on the way to it.
    route: Vec<(TypeId, u32)>,
    ty: TypeId,
    offset: i64,
}

impl Unit<'_> {
    pub(super) fn is_struct(&self, ty: TypeId) -> bool {
        matches!(self.kind(ty), TypeKind::Record(_))
    }

    /// Whether it is a struct of a few numbers, or of structs of those.
    pub(super) fn is_small_struct(&self, ty: TypeId) -> bool {
        self.is_struct(ty) && self.members(ty).is_ok()
    }

    fn fields(&self, ty: TypeId) -> std::ops::Range<u32> {
        let TypeKind::Record(id) = self.kind(ty) else { return 0..0 };
        0..self.types.record_info(id).fields.len() as u32
    }

    fn members(&self, ty: TypeId) -> std::result::Result<Vec<Member>, Reason> {
        let unsuitable = Reason::Unsupported("a whole struct that holds more than a few numbers");
        if !self.is_struct(ty) {
            let is_number = self.plain_type(ty).is_ok_and(|number| number.bytes <= 8);
            return is_number.then(|| vec![Member { route: vec![], ty, offset: 0 }]).ok_or(unsuitable);
        }
        let mut all = Vec::new();
        for index in self.fields(ty) {
            let (_, inner, offset) = self.field(ty, index)?;
            all.extend(self.members(inner)?.into_iter().map(|member| Member {
                route: [vec![(ty, index)], member.route].concat(),
                offset: offset + member.offset,
                ..member
            }));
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
        unit.members(ty).map_err(|reason| reason.at(at))?;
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
        let members = unit.members(declared.ty).map_err(|reason| reason.at(at))?;
        let mut values = vec![None; members.len()];
        for entry in declared.init.iter().flat_map(|&list| &unit.tree[list]) {
            let first = members.iter().position(|member| member.offset as u64 == entry.offset);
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
        self.parts(&place, ty, at)?.into_iter().map(|(part, ty)| self.read_place(part, ty, at)).collect()
    }

    pub(super) fn assign_struct(&mut self, lvalue: ExprId, value: ExprId) -> Result<()> {
        let (unit, ty, at) = (self.unit, self.unit.tree[lvalue].ty, self.unit.position(lvalue));
        // Which struct is read may depend on a member that is about to change.
        let (copy, place) = (self.copy_of("copied", value)?, self.place(lvalue)?);
        let parts = self.parts(&place, ty, at)?.into_iter();
        let targets = parts.map(|(part, ty)| self.target_place(part, ty, at)).collect::<Result<Vec<_>>>()?;
        let bytes: i64 =
            targets.iter().map(|target| i64::from(self.nest.arrays[target.array].element.bytes)).sum();
        // The original copies those bytes too, and the program may look at them.
        if !matches!(place, Lvalue::Members(_)) && unit.size_of(ty) != Ok(bytes) {
            return unsupported("a whole struct with padding", at);
        }
        let mut subscripts = targets.iter().flat_map(|target| &target.subscripts).flat_map(Expr::loads);
        if subscripts.any(|load| targets.iter().any(|target| target.array == load.array)) {
            return unsupported("an array that is its own subscript", at);
        }
        drop(subscripts);
        for (target, scalar) in targets.into_iter().zip(copy.scalars()) {
            self.store(target, self.nest.load(Access::scalar(scalar, at)));
        }
        Ok(())
    }

    fn parts(&mut self, whole: &Lvalue, ty: TypeId, at: Position) -> Result<Vec<(Lvalue, TypeId)>> {
        let members = self.unit.members(ty).map_err(|reason| reason.at(at))?;
        let part = |Member { route, ty, .. }| {
            let inward = |place, (record, index)| self.member(place, record, index, at);
            Ok((route.into_iter().try_fold(whole.clone(), inward)?, ty))
        };
        members.into_iter().map(part).collect()
    }
}
