//! The statements of one strip, as vector instructions.

use std::collections::HashMap;

use ir::{Access, Assign, Expr, ExprKind, Reduction, Type, VarId};
use itertools::Itertools;
use machine::vmips::{Lanes, summand};
use opt::lower::{Code, Loop};
use sim::vmips::Register;
use sim::vmips::instruction::{Arithmetic, Input, Instruction, Operand, Precision, R, V};

use super::Emitter;
use super::code::Line;
use super::data::precision;
use super::masks::Mask;
use super::scalar::integer;

/// The most operations in an expression that is remembered for reuse.
const LARGEST_KNOWN: usize = 200;

pub struct Strip<'e, 'a> {
    pub emitter: &'e mut Emitter<'a>,
    pub lanes: Lanes<'a>,
    pub counter: VarId,
    pub step: i64,
    /// The lanes that the present work is for. None is all of them.
    pub wanted: Option<Mask>,
    /// What the mask register is known to hold, if it is not full.
    pub installed: Option<Mask>,
    /// None while the mask register is full. Else it was last full before this line.
    pub masked_since: Option<usize>,
    /// The variables of which each lane has its own.
    pub homes: HashMap<Access, V>,
    /// The variables that only hold which way a branch went, as masks.
    pub outcomes: HashMap<Access, Mask>,
    assigned_once: Vec<Access>,
    /// The available expressions, each with the lanes in which it is valid.
    pub known: HashMap<Known, (V, Option<Mask>)>,
    pub tests: Vec<(Expr, Option<Mask>, Mask)>,
}

/// What a vector holds.
#[derive(PartialEq, Eq, Hash)]
pub enum Known {
    Value(Expr),
    /// Those of a gather or a scatter, in bytes.
    Offsets(Access),
}

impl Known {
    /// None if it is so large that remembering each part would take quadratic room.
    pub fn value(expr: &Expr) -> Option<Self> {
        expr.parts().nth(LARGEST_KNOWN).is_none().then(|| Self::Value(expr.clone()))
    }
}

impl<'e, 'a> Strip<'e, 'a> {
    pub fn new(
        emitter: &'e mut Emitter<'a>,
        lanes: Lanes<'a>,
        for_loop: &Loop,
        parts: &[(Reduction, V)],
    ) -> Self {
        let targets = Code::assignments(&for_loop.body).map(|assign| &assign.target).counts();
        let once = targets.into_iter().filter(|(_, count)| *count == 1);
        Self {
            emitter,
            lanes,
            counter: for_loop.counter,
            step: for_loop.range.step,
            wanted: None,
            installed: None,
            masked_since: None,
            homes: parts.iter().map(|(reduction, part)| (reduction.cells[0].clone(), *part)).collect(),
            outcomes: HashMap::new(),
            assigned_once: once.map(|(target, _)| target.clone()).collect(),
            known: HashMap::new(),
            tests: vec![],
        }
    }

    /// Leaves the mask full.
    pub fn run(&mut self, block: &[Code]) {
        self.block(block);
        self.settle();
    }

    fn block(&mut self, block: &[Code]) {
        for code in block {
            match code {
                Code::Assign(assign, _) => self.assign(assign),
                Code::Scope { body, .. } => self.block(body),
                Code::If(condition, body) => self.when(&Expr::test(condition.clone()), body),
                Code::When(test, body) => self.when(test, body),
                Code::Loop(for_loop) => self.repeat(for_loop.turned().as_ref().unwrap_or(for_loop)),
                Code::Let(..) => unreachable!("such a loop stays scalar"),
            }
        }
    }

    /// Where paths part or meet, the mask is full and nothing is known.
    fn settle(&mut self) {
        self.under(None, Self::set_mask);
        self.known.clear();
        self.tests.clear();
    }

    fn when(&mut self, condition: &Expr, body: &[Code]) {
        if self.lanes.varies(condition) {
            let mask = self.narrowed(condition).map(|mask| self.frozen(mask));
            return self.under(mask, |this| this.block(body));
        }
        let skip = self.emitter.code.label();
        self.settle();
        self.emitter.branch(condition, false, skip);
        self.run(body);
        self.emitter.code.place(skip);
    }

    /// A loop that all lanes go through together.
    fn repeat(&mut self, for_loop: &Loop) {
        let done = self.emitter.code.label();
        self.settle();
        let run = self.emitter.begin(for_loop, done);
        let mut promoted = for_loop.promoted.accesses.iter().collect_vec();
        promoted.retain(|access| self.lanes.moves(access) && !self.homes.contains_key(access));
        for &access in &promoted {
            let home = V(self.emitter.code.variable());
            self.set(home, &self.lanes.nest.load(access.clone()));
            self.homes.insert(access.clone(), home);
        }
        self.settle();
        let close = self.emitter.open(for_loop, run, 1);
        self.run(&for_loop.body);
        close(self.emitter);
        for access in promoted {
            let home = self.homes.remove(access).expect("it was given one");
            if for_loop.stores_to(access) {
                self.store(access, Input::Vector(home));
            }
        }
        self.settle();
        self.emitter.code.place(done);
    }

    fn assign(&mut self, assign @ Assign { guard, target, value, at }: &Assign) {
        self.emitter.code.at = Some(*at);
        let is_own = self.lanes.own.contains(&target.array);
        if is_own && guard.is_none() && is_truth(value) && self.assigned_once.contains(target) {
            let outcome = self.test(value);
            let outcome = self.frozen(outcome);
            self.outcomes.insert(target.clone(), outcome);
            return;
        }
        let mask = guard.as_ref().map_or(self.wanted, |guard| self.narrowed(guard));
        if is_own && !self.homes.contains_key(target) {
            self.homes.insert(target.clone(), V(self.emitter.code.variable()));
        }
        let mut stored = None;
        self.under(mask, |this| match this.homes.get(target) {
            Some(&home) => match summand(assign).filter(|_| this.lanes.totals.contains(target)) {
                // A partial sum does not wrap around. That is left until it is folded.
                Some((op, term)) => {
                    // The sign of an element changes none of the low 32 bits of a sum.
                    let is_bare = value.ty.bytes == 4
                        && term.ty.bytes == 4
                        && term.as_load().is_some_and(|load| this.lanes.moves(load));
                    let term = Expr { ty: if is_bare { Type::unsigned(4) } else { term.ty }, ..term.clone() };
                    let sides = [this.lanes.nest.load(target.clone()), term];
                    this.set(home, &Expr::new(ExprKind::Binary(op, sides.into()), value.ty));
                }
                None => this.set(home, value),
            },
            None if this.lanes.totals.contains(target) => this.add_count(assign),
            None => {
                let value = if value.ty.is_float() { this.value(value) } else { this.bits(value) };
                stored = Some(this.store(target, value));
            }
        });
        let is_stale = |expr: &Expr| expr.loads().any(|load| load.array == target.array);
        self.known.retain(|known, _| match known {
            Known::Value(expr) => !is_stale(expr),
            Known::Offsets(element) => !element.subscripts.iter().any(is_stale),
        });
        self.tests.retain(|(expr, ..)| !is_stale(expr));
        // A scatter may store twice to one element.
        if let Some(stored) = stored.filter(|_| value.ty.is_float() && target.indices().is_some()) {
            self.known.insert(Known::Value(self.lanes.nest.load(target.clone())), (stored, mask));
        }
    }

    fn add_count(&mut self, Assign { target, value, at, .. }: &Assign) {
        self.set_mask();
        let emitter = &mut *self.emitter;
        let to = R(emitter.code.temporary());
        emitter.code.push(Instruction::CountMask { to });
        let total = emitter.integer(&self.lanes.nest.load(target.clone()));
        let sum = emitter.code.add(total, Operand::Register(to));
        let sum = emitter.wrapped(sum, value.ty);
        emitter.code.at = Some(*at);
        emitter.code.copy(integer(emitter.frame.homes[target]), sum);
    }

    /// Gives the wanted lanes of a variable a value.
    pub fn set(&mut self, to: V, value: &Expr) {
        let (mark, from) = (self.emitter.code.lines.len(), self.value(value));
        let last = self.emitter.code.lines.last().and_then(Line::op);
        let made = last.filter(|op| op.usage().reads.contains(&Register::Mask));
        let is_fresh = made.is_some_and(|op| !matches!(op.instruction, Instruction::CreateIndex { .. }));
        match from {
            Input::Vector(from)
                if is_fresh
                    && self.is_masked_as_wanted()
                    && self.emitter.code.retarget(mark, Register::Vector(from), Register::Vector(to)) =>
            {
                self.forget(from);
            }
            _ => self.copy(to, from, precision(value.ty)),
        }
        self.forget(to);
    }

    fn copy(&mut self, to: V, from: Input, precision: Precision) {
        match from {
            Input::Vector(from) if from == to => {}
            Input::Vector(_) => {
                let nothing = self.constant(precision, -0.0);
                self.compute(to, Arithmetic::Add, precision, from, nothing);
                self.emitter.code.note("a copy");
            }
            Input::Scalar(scalar) => {
                let zeros = self.zeros();
                self.set_mask();
                self.emitter.code.broadcast(to, scalar, zeros, precision);
                self.emitter.code.note("a scalar in every lane");
            }
        }
    }

    pub fn copied(&mut self, from: Input, precision: Precision) -> V {
        let to = V(self.emitter.code.temporary());
        self.copy(to, from, precision);
        to
    }

    pub fn vector(&mut self, value: Input, precision: Precision) -> V {
        if let Input::Vector(vector) = value { vector } else { self.copied(value, precision) }
    }

    pub fn constant(&mut self, precision: Precision, value: f64) -> Input {
        Input::Scalar(self.emitter.code.constant(precision, value))
    }

    pub fn compute(&mut self, to: V, op: Arithmetic, precision: Precision, left: Input, right: Input) {
        let commutes = matches!((op, left), (Arithmetic::Add | Arithmetic::Multiply, Input::Scalar(_)));
        let (left, right) = if commutes { (right, left) } else { (left, right) };
        self.set_mask();
        self.emitter.code.vector(op, precision, to, left, right);
    }

    pub fn is_covered_by(&self, valid: Option<Mask>) -> bool {
        valid.is_none() || valid == self.wanted
    }

    pub fn recall(&self, wanted: &Known) -> Option<V> {
        self.known.get(wanted).filter(|(_, valid)| self.is_covered_by(*valid)).map(|entry| entry.0)
    }

    /// The vector that has its value already, if one does.
    pub fn holder(&self, expr: &Expr) -> Option<V> {
        let home = expr.as_load().and_then(|load| self.homes.get(load)).copied();
        home.or_else(|| self.recall(&Known::value(expr)?))
    }

    /// Whether it would load an element that has not been loaded, which lanes that do not need it must not.
    pub fn needs_memory(&self, expr: &Expr) -> bool {
        match expr.as_load() {
            _ if self.holder(expr).is_some() || !self.lanes.varies(expr) => false,
            Some(access) => !self.outcomes.contains_key(access),
            None => expr.operands().iter().any(|operand| self.needs_memory(operand)),
        }
    }
}

/// Whether it is one or zero, as the outcome of a branch is.
fn is_truth(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Select(parts) => {
            parts[2].as_integer() == Some(0) && (parts[1].as_integer() == Some(1) || is_truth(&parts[1]))
        }
        _ => expr.is_test(),
    }
}
