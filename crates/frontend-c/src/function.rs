//! The whole body of a function, for a machine that is to run it. See [`Function`].

use std::collections::BTreeMap;

use ir::{
    Access, Array, ArrayId, ArrayKind, Assign, BinaryOp, Expr, Function, Loop, Meaning, Node, Origin, Place,
    Position, Reason, Scope, Type, VarKind,
};
use itertools::Itertools;
use rucc_sema::{DeclId, ExprId, ExprKind as C, Stmt, StmtId, StorageDuration};
use rucc_types::{ArrayLen, TypeKind};

use super::flows::{BREAK, Initializers, RETURN, assemble};
use super::lvalue::{Lvalue, Turn};
use super::translate::{Lessons, Result, Translator};
use super::{Site, Unit};

/// Those whose numbers `main` leaves in an array instead.
const PRINTERS: [&str; 5] = ["printf", "fprintf", "puts", "putchar", "fflush"];

/// What the translator keeps while it reads a whole function.
#[derive(Default)]
pub(super) struct Whole {
    /// The local variables that are objects like those of the caller: arrays, statics and what `malloc` gives.
    pub outside: Vec<DeclId>,
    /// Each loop statement has its place here for the condition of the branch around it.
    scopes: Vec<Scope>,
    initializers: Initializers,
    result: Option<ArrayId>,
    /// The numbers that `main` prints, and how many there are.
    printed: Option<[ArrayId; 2]>,
}

impl Unit<'_> {
    /// The names of the functions that are defined outside the system's headers.
    pub fn functions(&self) -> Vec<String> {
        self.definitions_of_functions().map(|(decl, _)| self.name(decl)).collect()
    }

    fn definitions_of_functions(&self) -> impl Iterator<Item = (DeclId, StmtId)> {
        let all = self.tree.top_level().iter().unique().filter_map(|&it| Some((it, self.tree[it].body?)));
        all.filter(|(_, body)| !self.source.line(Position(self.tree.stmt_span(*body).lo)).in_system_header)
    }

    /// None if there is no function of that name.
    pub fn function(&self, name: &str) -> Option<Result<Function>> {
        let (owner, body) = self.definitions_of_functions().find(|(decl, _)| self.name(*decl) == name)?;
        let site = [Site {
            function: name.into(),
            counter: None,
            span: self.extent(body),
            opening: self.extent(body).start,
            follows_sibling: false,
            in_openmp: false,
            inner: vec![],
            is_under_way: false,
            statement: body,
            ancestors: vec![body],
            owner,
        }];
        if let Err(refusal) = self.check_readable(self.extent(body)) {
            return Some(Err(refusal));
        }
        let mut lessons = Lessons::default();
        loop {
            let mut translator = Translator::new(self, &site, lessons.clone());
            translator.whole = Some(Whole::default());
            let outcome = translator.entry().and_then(|()| translator.sequence(&[body]));
            if translator.lessons == lessons {
                return Some(
                    outcome.and(translator.check_tally(site[0].at())).and_then(|()| translator.finish()),
                );
            }
            lessons = translator.lessons;
        }
    }

    /// The variables that are named within a statement, each with one place where it is.
    fn variables_in(&self, stmt: StmtId) -> Vec<(DeclId, ExprId)> {
        let named = self.expressions_in(self.extent(stmt)).filter_map(|it| Some((self.variable(it)?, it)));
        let objects = named.filter(|&(decl, _)| self.tree[decl].kind == rucc_sema::DeclKind::Object);
        objects.unique_by(|(decl, _)| *decl).collect()
    }

    fn library_call(&self, expr: ExprId) -> Option<(String, &[ExprId])> {
        let C::Call { callee, args } = self.tree[self.uncast(self.unconverted(expr))].kind else {
            return None;
        };
        Some((self.library_function(callee)?, &self.tree[args]))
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
        let (unit, function) = (self.unit, self.last.owner);
        let returned = unit.returned_type(function).filter(|&ty| !matches!(unit.kind(ty), TypeKind::Void));
        if let Some(ty) = returned {
            let ty = unit.plain_type(ty).map_err(|reason| reason.at(self.last.at()))?;
            let result = self.add_outside("return", ty, |origin| ArrayKind::Scalar {
                origin,
                live: true,
                shared: false,
            });
            self.whole().result = Some(result);
        }
        for &decl in unit.tree.top_level().iter().unique() {
            if unit.mentions.is_read(decl, 0..usize::MAX) && unit.tree[decl].body.is_none() {
                self.take_initializer(decl);
            }
        }
        unit.tree[unit.tree[function].params].iter().try_for_each(|&it| self.measure_rows(it))
    }

    /// Tells whether the variable has an initializer that is all constants.
    fn take_initializer(&mut self, decl: DeclId) -> bool {
        let unit = self.unit;
        let Some(list) = unit.tree[decl].init else { return false };
        let constant = |entry: &rucc_sema::InitEntry| {
            let is_plain = !unit.mentions.any_within(super::syntax::bytes(unit.tree.expr_span(entry.value)));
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
        let (unit, at) = (self.unit, Position(self.unit.tree.decl_span(decl).lo));
        let rows = std::iter::successors(unit.referent(unit.tree[decl].ty), |&ty| unit.referent(ty));
        for (dimension, row) in (1..).zip(rows) {
            let TypeKind::Array { len: ArrayLen::Variable(length), .. } = unit.kind(row) else { continue };
            let length = unit.tree.vla_size(length);
            let value = match unit.known_value(length, 0) {
                Some(value) => Expr::integer(value, Type::LONG),
                None => self.value(length)?.cast(Type::LONG),
            };
            // It is worked out on entry.
            let is_parameter = unit.tree[unit.tree[self.last.owner].params].contains(&decl);
            if !is_parameter && value.loads().next().is_some() {
                return Err(
                    Reason::Unsupported("a local array whose rows are as long as a variable says").at(at)
                );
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
        let parameters = &unit.tree[unit.tree[self.last.owner].params];
        let mut others = itertools::chain!(&whole.outside, unit.tree.top_level(), parameters);
        if others.any(|&other| other != decl && unit.tree[other].name == declared.name) {
            return Ok(false);
        }
        let allocator = unit.initializer(decl).and_then(|it| unit.library_call(it)).map(|(name, _)| name);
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
        for &argument in arguments.iter().filter(|&&it| !unit.is_pointer(it)) {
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

    pub(super) fn leave_loop(&mut self, at: Position) -> Result<()> {
        self.out.push(Node::Unreachable(BREAK.at(at)));
        Ok(())
    }

    pub(super) fn leave_function(&mut self, value: Option<ExprId>, at: Position) -> Result<()> {
        self.written_at(at, |this| match (this.whole().result, value) {
            (Some(result), Some(value)) => this.full_statement(|this| {
                let value = this.value(value)?;
                this.store(Access::scalar(result, at), value);
                Ok(())
            }),
            (_, value) => value.map_or(Ok(()), |value| this.effects(value)),
        })?;
        self.out.push(Node::Unreachable(RETURN.at(at)));
        Ok(())
    }

    /// Any loop of C, whatever its test does and however it is left.
    pub(super) fn plain_loop(&mut self, stmt: StmtId, at: Position) -> Result<()> {
        let (init, before, body, step, after) = match self.unit.tree[stmt] {
            Stmt::For { init, cond, step, body } => (init, cond, body, step, None),
            Stmt::While { cond, body } => (None, Some(cond), body, None, None),
            Stmt::DoWhile { body, cond } => (None, None, body, None, Some(cond)),
            _ => unreachable!("it is a loop"),
        };
        let (scope, start) = (self.scope(stmt), self.out.len());
        self.sequence(init.as_slice())?;
        let counter = self.nest.add_counter("iteration");
        self.open.push((None, counter));
        let (body, ()) = self.nested(|this| {
            this.leave_loop_unless(before, at)?;
            this.sequence(&[body])?;
            this.written_at(at, |this| step.map_or(Ok(()), |step| this.effects(step)))?;
            this.leave_loop_unless(after, at)
        })?;
        self.open.pop();
        self.out.push(Node::Loop(Loop { body, ..Loop::new(counter, Expr::integer(0, Type::LONG), 1, at) }));
        let (then, number) = (self.out.split_off(start), self.whole().scopes.len());
        self.whole().scopes.push(scope);
        self.out.push(Node::If { condition: Expr::index(number as i64), then, otherwise: vec![], at });
        Ok(())
    }

    fn leave_loop_unless(&mut self, test: Option<ExprId>, at: Position) -> Result<()> {
        let Some(test) = test else { return Ok(()) };
        let (condition, then) = self.full(|this| this.steered(|this| this.truth(test)))?;
        let otherwise = [then.clone(), vec![Node::Unreachable(BREAK.at(at))]].concat();
        self.out.push(Node::If { condition, then, otherwise, at });
        Ok(())
    }

    fn scope(&mut self, stmt: StmtId) -> Scope {
        let (unit, span) = (self.unit, self.unit.extent(stmt));
        let mut locals = BTreeMap::new();
        for (decl, mention) in unit.variables_in(stmt) {
            let is_moved = unit.is_pointer(mention) && unit.mentions.is_assigned(decl, self.span.clone());
            if (self.is_local(decl) || is_moved) && !span.contains(&(unit.tree.decl_span(decl).lo as usize)) {
                locals.insert(Place::Variable(unit.name(decl)), self.meaning(mention).ok());
            }
        }
        Scope { span, locals }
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
        let Lvalue::Element(mut element) = first else { return Err(Reason::Unreadable.at(at)) };
        for _ in self.dimensions(row).0 {
            element.route.push(Turn::Index);
            element.subscripts.push(Expr::integer(0, Type::LONG));
        }
        self.element_access(element, at).map(Meaning::Address)
    }

    fn finish(mut self) -> Result<Function> {
        let whole = std::mem::take(self.whole());
        let (name, nodes) = (self.last.function.clone(), [self.prologue, self.out].concat());
        assemble(name, self.nest, nodes, &whole.scopes, whole.initializers)
            .map_err(|it| it.at(self.last.at()))
    }
}
