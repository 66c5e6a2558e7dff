//! The whole body of a function, for a machine that is to run it. See [`Function`].

use std::collections::BTreeMap;

use ir::{
    Access, Array, ArrayId, ArrayKind, Assign, BinaryOp, Expr, Function, Label, Meaning, Node, Obstacle,
    Origin, Place, Scope, Type, VarKind,
};
use itertools::Itertools;
use rucc_sema::{DeclId, ExprId, StmtId, StorageDuration};
use rucc_types::{ArrayLen, TypeKind};

use super::Unit;
use super::jumps::Target;
use super::objects::{Initializers, assemble};
use super::translate::{Purpose, Result, Translator, unsupported};

/// The functions that print. A simulated `main` stores the numbers that it gives them in an array instead.
const PRINTERS: [&str; 5] = ["printf", "fprintf", "puts", "putchar", "fflush"];

/// What the translator keeps while it reads a whole function.
#[derive(Default)]
pub(super) struct Whole {
    /// The local variables that are objects like those of the caller: arrays, statics and what `malloc` gives.
    pub outside: Vec<DeclId>,
    scopes: BTreeMap<Label, Scope>,
    initializers: Initializers,
    pub result: Option<ArrayId>,
    /// The numbers that `main` prints, and how many there are.
    printed: Option<[ArrayId; 2]>,
}

impl Unit<'_> {
    /// The names of the functions that are defined outside the system's headers.
    pub fn functions(&self) -> Vec<String> {
        self.definitions_of_functions().map(|(decl, _)| self.name(decl)).collect()
    }

    /// None if there is no function of that name.
    pub fn function(&self, name: &str) -> Option<Result<Function>> {
        let (owner, body) = self.definitions_of_functions().find(|(decl, _)| self.name(*decl) == name)?;
        let site = [self.site(body, owner)];
        let translator = Translator::fixpoint(self, &site, Purpose::Code, |this| {
            self.check_readable(self.extent(body))?;
            this.whole = Some(Whole::default());
            this.entry()?;
            this.up_to(Target::Return, |this| this.sequence(&[body]))
        });
        Some(translator.and_then(Translator::finish))
    }

    fn library_call(&self, expr: ExprId) -> Option<(String, &[ExprId])> {
        let call = self.as_call(self.uncast(self.unconverted(expr)))?;
        Some((self.library_function(call)?, call.arguments))
    }
}

impl Translator<'_> {
    fn whole(&mut self) -> &mut Whole {
        self.whole.as_mut().expect("a whole function is being translated")
    }

    fn add_outside(&mut self, name: &str, element: Type, kind: fn(Origin) -> ArrayKind) -> ArrayId {
        let origin = Origin::value(Place::Variable(name.into()));
        self.whole().initializers.insert(name.into(), vec![]);
        self.nest.arrays.add(Array::new(name, element, kind(origin)))
    }

    fn entry(&mut self) -> Result<()> {
        let (unit, function) = (self.unit, self.unit.owner(self.last));
        if let Some(ty) = unit.returned_type(function) {
            let ty = unit.plain_type(ty).map_err(|reason| reason.at(self.last.at()))?;
            let kind = |origin| ArrayKind::Scalar { origin, live: true, shared: false };
            self.whole().result = Some(self.add_outside("return", ty, kind));
        }
        for &decl in unit.tree.top_level().iter().unique() {
            if unit.mentions.is_read(decl, 0..usize::MAX) && unit.tree[decl].body.is_none() {
                self.take_initializer(decl);
            }
        }
        unit.parameters(function).iter().try_for_each(|&parameter| self.measure_rows(parameter))
    }

    /// Tells whether the variable has an initializer that is all constants.
    fn take_initializer(&mut self, decl: DeclId) -> bool {
        let unit = self.unit;
        let Some(list) = unit.tree[decl].init else { return false };
        let constant = |entry: &rucc_sema::InitEntry| {
            let is_plain = !unit.names_anything(super::syntax::bytes(unit.tree.expr_span(entry.value)));
            // It becomes data, and so is no part of the code's size.
            let tally = std::mem::take(&mut self.tally);
            let value = is_plain.then(|| self.value(entry.value).ok());
            self.tally = tally;
            Some((entry.offset as i64, value??))
        };
        let values: Option<Vec<_>> = unit.tree[list].iter().map(constant).collect();
        values.map(|values| self.whole().initializers.insert(unit.name(decl), values)).is_some()
    }

    /// Gives the rows of a VLA the lengths that it is declared with.
    fn measure_rows(&mut self, decl: DeclId) -> Result<()> {
        let (unit, at) = (self.unit, self.unit.declared_at(decl));
        let rows = std::iter::successors(unit.referent(unit.tree[decl].ty), |&ty| unit.referent(ty));
        for (dimension, row) in (1..).zip(rows) {
            let TypeKind::Array { len: ArrayLen::Variable(length), .. } = unit.kind(row) else { continue };
            let length = unit.tree.vla_size(length);
            let value = match unit.known_value(length, 0) {
                Some(value) => Expr::integer(value, Type::LONG),
                None => self.value(length)?.cast(Type::LONG),
            };
            // It is worked out on entry.
            if !self.parameters().contains(&decl) && value.loads().next().is_some() {
                return unsupported("a local array whose rows are as long as a variable says", at);
            }
            for var in self.run_time_extent(&self.path(decl, at)?, dimension).vars() {
                self.nest.vars[var].kind = VarKind::Derived(value.clone());
            }
        }
        Ok(())
    }

    /// Tells whether the declaration is that of an object which needs no code.
    pub(super) fn declare_object(&mut self, decl: DeclId) -> Result<bool> {
        let (unit, declared) = (self.unit, &self.unit.tree[decl]);
        let Some(whole) = self.whole.as_ref().filter(|_| self.calls.is_empty()) else { return Ok(false) };
        let mut others = itertools::chain!(&whole.outside, unit.tree.top_level(), self.parameters());
        if others.any(|&other| other != decl && unit.tree[other].name == declared.name) {
            return Ok(false);
        }
        let allocator =
            unit.initializer(decl).and_then(|value| unit.library_call(value)).map(|(name, _)| name);
        let is_outermost = self.open.is_empty();
        let is_object = match (unit.kind(declared.ty), allocator.as_deref()) {
            _ if declared.duration == StorageDuration::Static => {
                declared.init.is_none() || self.take_initializer(decl)
            }
            (TypeKind::Array { .. }, _) => {
                declared.init.is_none() || is_outermost && self.take_initializer(decl)
            }
            (TypeKind::Pointer(_), Some("malloc")) => true,
            (TypeKind::Pointer(_), Some("calloc")) if is_outermost => {
                self.whole().initializers.insert(unit.name(decl), vec![]);
                true
            }
            _ => false,
        };
        if is_object {
            self.whole().outside.push(decl);
            self.measure_rows(decl)?;
        }
        Ok(is_object)
    }

    /// Tells whether the expression is a call of `free`, which does nothing, or one with which `main` prints.
    pub(super) fn call_library(&mut self, expr: ExprId) -> Result<bool> {
        let (unit, at) = (self.unit, self.unit.position(expr));
        let Some((name, arguments)) = unit.library_call(expr).filter(|_| self.whole.is_some()) else {
            return Ok(false);
        };
        if !PRINTERS.contains(&&*name) || self.last.function != "main" {
            return Ok(name == "free");
        }
        for &argument in arguments.iter().filter(|&&argument| !unit.is_pointer(argument)) {
            let [printed, count] = self.whole().printed.unwrap_or_else(|| {
                let kind = |origin| ArrayKind::Pointer { origin, parameter: false, exclusive: true };
                [
                    self.add_outside("printf", Type::DOUBLE, kind),
                    self.nest.add_private("printed", Type::LONG, vec![]),
                ]
            });
            let count = Access::scalar(count, at);
            if self.whole().printed.replace([printed, count.array]).is_none() {
                self.prologue.push(Node::Assign(Assign::new(count.clone(), Expr::integer(0, Type::LONG))));
            }
            self.full_statement(|this| {
                let (value, place) = (this.value(argument)?, this.nest.load(count.clone()));
                this.store(Access { array: printed, subscripts: vec![place.clone()], at }, value);
                this.store(count, Expr::binary(BinaryOp::Add, place, Expr::integer(1, Type::LONG)));
                Ok(())
            })?;
        }
        Ok(true)
    }

    /// Records what the variables of a loop statement stand for. Gives the label for its block.
    pub(super) fn note_scope(&mut self, stmt: StmtId) -> Label {
        let (unit, span) = (self.unit, self.unit.extent(stmt));
        let mut locals = BTreeMap::new();
        for (decl, mention) in unit.variables_in(stmt) {
            let is_moved = unit.is_pointer(mention) && unit.mentions.is_assigned(decl, self.span.clone());
            if (self.is_local(decl) || is_moved) && !unit.is_declared_in(decl, &span) {
                locals.insert(Place::Variable(unit.name(decl)), self.meaning(mention).ok());
            }
        }
        let label = self.new_label();
        self.whole().scopes.insert(label, Scope { span, locals });
        label
    }

    fn meaning(&mut self, variable: ExprId) -> Result<Meaning> {
        let (unit, at) = (self.unit, self.unit.position(variable));
        let Some(row) = unit.referent(unit.tree[variable].ty) else {
            return self.read(variable).map(Meaning::Value);
        };
        let place = self.place(variable)?;
        let first = match unit.is_pointer(variable) {
            true => self.stored_pointee(place, variable)?,
            false => self.first_element(place, at)?,
        };
        self.address(first, row, at).map(Meaning::Address)
    }

    fn finish(mut self) -> Result<Function> {
        let (Whole { scopes, initializers, .. }, site) = (std::mem::take(self.whole()), self.last);
        let lost = self.jumps.iter().map(|&(_, label)| label).collect_vec();
        let code = self.into_nest();
        let has_landed = |node: &Node| matches!(node, Node::Leave(leave) if !lost.contains(&leave.label));
        let is_fatal = |obstacle: &&Obstacle| !has_landed(obstacle.node);
        code.obstacles().iter().find(is_fatal).map_or(Ok(()), |obstacle| Err(obstacle.cause()))?;
        assemble(site.function.clone(), code, scopes, initializers).map_err(|reason| reason.at(site.at()))
    }
}
