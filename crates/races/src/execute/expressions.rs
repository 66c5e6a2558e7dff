//! The values of expressions, and the accesses that they make.

use frontend::program::{Callee, Expr, Qualifier, Reference, Scalar, Storage};
use ir::{Affine, BinaryOp, Condition, Position, VarId};
use itertools::Itertools;

use super::Executor;
use crate::context::{Access, GuardKind, Lock, Mode, Scope, Stage};
use crate::symbols::{Meaning, Symbol};

/// How many accesses of one region are noted, and under how many guards.
const MAX_ACCESSES: usize = 50_000;
const MAX_GUARDS: usize = 100;

impl<'a> Executor<'a> {
    pub(super) fn for_effect(&mut self, expr: &'a Expr) {
        self.value(expr);
        if let Expr::Call { callee: Callee::Unknown, .. } = expr {
            self.may_synchronize();
        }
    }

    pub(super) fn value(&mut self, expr: &'a Expr) -> Affine {
        self.steps += 1;
        match expr {
            &Expr::Integer(value) => self.symbols.constant(value),
            &Expr::Address(variable) => self.object(variable).into(),
            Expr::Load(source) => {
                let address = self.value(&source.address);
                self.note(source, &address, Mode::Read);
                self.events.synchronized_reads += usize::from(self.is_synchronized(source, &address));
                self.load(source, &address)
            }
            Expr::Store(target, value) => {
                let (value, address) = (self.value(value), self.value(&target.address));
                self.note(target, &address, Mode::Write);
                self.store(target, address, value.clone());
                value
            }
            Expr::Update { target, op, operand, gives_old } => {
                let (operand, address) = (self.value(operand), self.value(&target.address));
                self.note(target, &address, Mode::Update);
                let old = self.load(target, &address);
                let new = match target.scalar {
                    Some(Scalar::Integer | Scalar::Pointer) => self.symbols.binary(*op, old.clone(), operand),
                    _ => self.symbols.opaque([&old, &operand]),
                };
                self.store(target, address, new.clone());
                if *gives_old { old } else { new }
            }
            Expr::Binary(op, _) if op.is_test() => {
                let test = self.test(expr);
                self.symbols.select(&test, 1.into(), 0.into())
            }
            Expr::Binary(op, sides) => {
                let (left, right) = (self.value(&sides[0]), self.value(&sides[1]));
                self.symbols.binary(*op, left, right)
            }
            Expr::Select(parts) => {
                let (test, mut values) = (self.test(&parts[0]), <[Affine; 2]>::default());
                self.branch(test.clone(), |this, side| values[side] = this.value(&parts[1 + side]));
                let [then, otherwise] = values;
                self.symbols.select(&test, then, otherwise)
            }
            Expr::Sequence(parts) => parts.iter().fold(Affine::default(), |_, part| self.value(part)),
            Expr::Opaque(operands) => {
                let operands = operands.iter().map(|operand| self.value(operand)).collect_vec();
                self.symbols.opaque(&operands)
            }
            Expr::Subscript(index, length) => {
                let (index, length) = (self.value(index), self.symbols.constant(*length));
                if self.is_in_region() {
                    self.symbols.note_limit(Condition::between(0, &index, length - 1));
                }
                index
            }
            Expr::Length(length) => self.quietly(length),
            Expr::Call { callee, arguments, result } => {
                let arguments = arguments.iter().map(|argument| self.value(argument)).collect();
                self.call(*callee, arguments, *result)
            }
            Expr::Statement(stmt) => {
                self.statement(stmt);
                self.unknown(None, true)
            }
        }
    }

    /// When the expression is not zero.
    pub(super) fn test(&mut self, expr: &'a Expr) -> Condition {
        use BinaryOp::*;
        match expr {
            Expr::Binary(op @ (And | Or), sides) => {
                let (left, mut right) = (self.test(&sides[0]), Condition::from(*op == And));
                let goes_on = if *op == And { left.clone() } else { !left.clone() };
                self.branch(goes_on, |this, side| {
                    if side == 0 {
                        right = this.test(&sides[1]);
                    }
                });
                self.simple(if *op == And { left & right } else { Condition::any([left, right]) })
            }
            Expr::Binary(op @ (Equal | Unequal), sides) if matches!(sides[1], Expr::Integer(0)) => {
                let test = self.test(&sides[0]);
                if *op == Equal { negation(test) } else { test }
            }
            Expr::Binary(op, sides) if op.is_comparison() => {
                let (left, right) = (self.value(&sides[0]), self.value(&sides[1]));
                match op {
                    Less => Condition::less(left, right),
                    Greater => Condition::less(right, left),
                    AtMost => Condition::at_most(left, right),
                    AtLeast => Condition::at_most(right, left),
                    Equal => Condition::equal(left, right),
                    _ => !Condition::equal(left, right),
                }
            }
            _ => {
                let value = self.value(expr);
                let is_object =
                    self.symbols.base(&value).is_some_and(|base| self.symbols.variable(base).is_some());
                if is_object { Condition::TRUE } else { !Condition::equal(value, 0).in_cases() }
            }
        }
    }

    /// A value that may be another each time.
    pub(super) fn unknown(&mut self, scalar: Option<Scalar>, is_per_thread: bool) -> Affine {
        let (depth, is_pointer) = (self.depth(), scalar == Some(Scalar::Pointer));
        let is_per_thread = is_per_thread && self.is_in_region();
        self.symbols.add(Symbol { is_pointer, is_per_thread, ..Symbol::new(Meaning::Opaque, depth) }).into()
    }

    fn load(&mut self, source: &Reference, address: &Affine) -> Affine {
        // A scalar variable is also loaded where its width is not at hand, and must give the same symbol there.
        let is_named = matches!(*source.address, Expr::Address(_));
        match (self.symbols.base(address), source.scalar) {
            _ if self.is_synchronized(source, address) => self.unknown(source.scalar, true),
            (Some(base), Some(scalar)) => {
                let (memory, mut namer) = self.memory();
                memory.load(address, base, scalar, source.bytes == 1 && !is_named, &mut namer)
            }
            _ => self.unknown(source.scalar, true),
        }
    }

    fn store(&mut self, target: &Reference, address: Affine, value: Affine) {
        let base = self.symbols.base(&address).filter(|&base| !self.is_threadprivate(base));
        match (base, target.scalar) {
            (None, _) => {}
            (Some(base), None) => self.clobber_object(base, self.symbols.is_per_thread(&value)),
            (Some(base), Some(scalar)) => {
                let (memory, mut namer) = self.memory();
                memory.store(address, base, scalar, value, &mut namer);
            }
        }
    }

    fn is_threadprivate(&self, base: VarId) -> bool {
        self.symbols.variable(base).is_some_and(|id| self.program.variables[id].storage == Storage::Thread)
    }

    /// Whether another thread or task could reach it.
    fn may_be_shared(&self, base: VarId) -> bool {
        let Some(&(level, _)) = self.state.context.phases.last() else { return false };
        let is_own =
            matches!(self.symbols[base].meaning, Meaning::Object(_)) && self.symbols[base].depth > level;
        !self.is_threadprivate(base) && (!is_own || self.region.effects.has_tasks)
    }

    /// Whether a load may see what another thread has stored since the last barrier, without a race.
    fn is_synchronized(&self, source: &Reference, address: &Affine) -> bool {
        let is_shared = || self.symbols.base(address).is_none_or(|base| self.may_be_shared(base));
        let is_locked =
            || !self.state.context.locks.is_empty() && self.region.effects.may_write(source, self.program);
        (source.qualifier != Qualifier::Plain || is_locked()) && is_shared()
    }

    fn note(&mut self, reference: &Reference, address: &Affine, mode: Mode) {
        self.steps += self.state.context.guards.len();
        if !self.is_quiet && self.is_protected(address) {
            self.protected.insert(reference.at);
        }
        match reference.qualifier {
            Qualifier::Plain => self.note_bytes(reference.at, address, reference.bytes, mode),
            // A flag that is only set and polled is meant as it is.
            Qualifier::Volatile if mode == Mode::Update => {
                self.note_bytes(reference.at, address, reference.bytes, mode)
            }
            Qualifier::Volatile | Qualifier::Atomic => {}
        }
    }

    fn is_protected(&self, address: &Affine) -> bool {
        let is_alone =
            |(_, _, scope): (_, _, &Scope)| !matches!(scope, Scope::Team(team) if team.size != 1.into());
        let is_own = self.symbols.is_per_thread(address)
            || self.symbols.base(address).is_some_and(|base| self.is_threadprivate(base));
        let is_ordered = self.state.has_waited
            || !self.state.context.locks.is_empty()
            || self.state.context.stage != Stage::Before;
        self.is_in_region()
            && (is_own || is_ordered || self.may_be_some_threads() || self.open_scopes().all(is_alone))
    }

    pub(super) fn note_bytes(&mut self, at: Position, address: &Affine, bytes: i64, mode: Mode) {
        let Some(base) = self.symbols.base(address).filter(|&base| self.may_be_shared(base)) else { return };
        let moves = address.terms().count() > 1;
        let is_doubtful = self.state.has_waited
            || self.state.context.guards.len() > MAX_GUARDS
            || self.state.context.guards.iter().any(|guard| {
                guard.kind == GuardKind::Selective || moves && guard.kind == GuardKind::Approximate
            });
        if bytes == 0
            || self.is_quiet
            || self.state.is_unreachable
            || is_doubtful
            || self.may_be_callers_own(base, address)
            || self.region.accesses.len() >= MAX_ACCESSES
        {
            return;
        }
        let mut context = self.state.context.clone();
        context.locks.extend((mode == Mode::Combine).then_some(Lock::Atomic));
        self.region.accesses.push(Access { at, mode, base, address: address.clone(), bytes, context });
    }

    /// Each thread of an assumed team may have passed a buffer of its own, unless a worksharing loop divides it up.
    fn may_be_callers_own(&self, base: VarId, address: &Affine) -> bool {
        let is_assumed = self
            .open_scopes()
            .any(|(_, _, scope)| matches!(scope, Scope::Team(team) if team.heading.is_none()));
        let divides = |scope: &Scope| match scope {
            Scope::Work(work) => work
                .loops
                .iter()
                .any(|&id| matches!(&self.scopes[id], Scope::Loop(shared) if address.mentions(shared.trip))),
            Scope::Task(_) => true,
            Scope::Team(team) => team.heading.is_some(),
            Scope::Loop(_) => false,
        };
        is_assumed
            && self.symbols.variable(base).is_none()
            && !self.open_scopes().any(|(_, _, scope)| divides(scope))
    }
}

/// The same as `!`, but `x < 0 || x > 0` becomes `x == 0` again.
pub(super) fn negation(test: Condition) -> Condition {
    if let Condition::Any(cases) = &test
        && let [Condition::NonNegative(below), Condition::NonNegative(above)] = &cases[..]
        && (below.clone() + above).as_constant() == Some(-2)
    {
        return Condition::equal(above.clone() + 1, 0);
    }
    !test
}
