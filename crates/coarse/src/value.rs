//! Symbolic integers: polynomials over atoms, which form a graph as in gated SSA.
//!
//! An operation that could trap holds the predicate under which the program performs it, and is 0 elsewhere. So a
//! value that depends on nothing unknown can be computed ahead of the loop, at no risk.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::{Add, Mul, Sub};

use ir::{Arena, ArrayId, BinaryOp, Expr, ExprKind, Id, Type, UnaryOp};
use itertools::Itertools;

pub type AtomId = Id<Atom>;

/// Loops are numbered as they are entered, so one comes after those around it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(pub usize);

/// The loop that is to run on threads.
pub const OUTER: LoopId = LoopId(0);

/// A larger product is given up on.
const MOST_TERMS: usize = 64;

/// A sum of products, modulo 2^64.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(BTreeMap<Vec<AtomId>, i64>);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Atom {
    /// Only running the loop would tell. No two are the same.
    Unknown(usize),
    /// An input, or a scalar as it is before the loop.
    Entry(Expr),
    /// An integer that is computed from reals which the loop does not change, under a guard.
    Fixed(Expr, Value),
    /// How many iterations have gone before.
    Iteration(LoopId),
    /// A scalar at the top of an iteration. None stands for whether no iteration has jumped out.
    Carried(LoopId, Option<ArrayId>),
    /// Whether the iteration runs. It is replaced once the loop's body has been seen.
    Running(LoopId),
    /// A value converted to a type of under 64 bits.
    Wrap(Type, Value),
    /// What `shell` computes, with these in place of its operands.
    Operation { shell: Expr, operands: Vec<Value>, guard: Value },
}

#[derive(Clone, Default)]
pub struct Graph {
    pub atoms: Arena<Atom>,
    interned: HashMap<Atom, AtomId>,
    /// For a carried atom, its first value and the next one.
    pub recurrences: BTreeMap<AtomId, [Value; 2]>,
    loops: RefCell<HashMap<AtomId, Option<BTreeSet<LoopId>>>>,
}

/// Replaces atoms throughout values, and remembers what it has rebuilt.
#[derive(Default)]
pub struct Substitution {
    meanings: HashMap<AtomId, Value>,
    done: HashMap<AtomId, Value>,
}

impl Value {
    pub fn as_constant(&self) -> Option<i64> {
        self.0.keys().all(Vec::is_empty).then(|| self.constant())
    }

    pub fn constant(&self) -> i64 {
        self.0.get(&vec![]).copied().unwrap_or(0)
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_atom(&self) -> Option<AtomId> {
        let (factors, &coefficient) = self.0.iter().exactly_one().ok()?;
        factors.iter().copied().exactly_one().ok().filter(|_| coefficient == 1)
    }

    pub fn terms(&self) -> impl Iterator<Item = (&[AtomId], i64)> {
        self.0.iter().map(|(factors, &coefficient)| (&factors[..], coefficient))
    }

    pub fn atoms(&self) -> impl Iterator<Item = AtomId> {
        self.0.keys().flatten().copied()
    }

    /// `[a, b]` where it is `a + b * atom`. `b` still has the atom if that is squared.
    pub fn split(&self, atom: AtomId) -> [Self; 2] {
        let mut parts = [Self::default(), Self::default()];
        for (mut factors, coefficient) in self.0.clone() {
            let removed = factors.iter().position(|&own| own == atom).map(|at| factors.remove(at));
            parts[usize::from(removed.is_some())].add_term(factors, coefficient);
        }
        parts
    }

    /// With each atom replaced, but not those inside others.
    pub fn map(&self, mut change: impl FnMut(AtomId) -> Self) -> Self {
        let mut term = |(factors, coefficient): (&[AtomId], i64)| {
            factors.iter().fold(Self::from(coefficient), |product, &atom| &product * &change(atom))
        };
        self.terms().fold(Self::default(), |sum, own| sum + &term(own))
    }

    fn add_term(&mut self, factors: Vec<AtomId>, coefficient: i64) {
        let sum = self.0.remove(&factors).unwrap_or(0).wrapping_add(coefficient);
        self.0.extend((sum != 0).then_some((factors, sum)));
    }
}

impl From<i64> for Value {
    fn from(constant: i64) -> Self {
        Self((constant != 0).then_some((vec![], constant)).into_iter().collect())
    }
}

impl From<AtomId> for Value {
    fn from(atom: AtomId) -> Self {
        Self([(vec![atom], 1)].into())
    }
}

impl Add<&Self> for Value {
    type Output = Self;

    fn add(mut self, other: &Self) -> Self {
        other.terms().for_each(|(factors, coefficient)| self.add_term(factors.to_vec(), coefficient));
        self
    }
}

impl Sub<&Self> for Value {
    type Output = Self;

    fn sub(self, other: &Self) -> Self {
        self + &(other * -1)
    }
}

impl Mul for &Value {
    type Output = Value;

    fn mul(self, other: Self) -> Value {
        let mut product = Value::default();
        for ((left, a), (right, b)) in self.0.iter().cartesian_product(&other.0) {
            product.add_term(left.iter().merge(right).copied().collect(), a.wrapping_mul(*b));
        }
        product
    }
}

impl Mul<i64> for &Value {
    type Output = Value;

    fn mul(self, factor: i64) -> Value {
        self * &Value::from(factor)
    }
}

impl Graph {
    pub fn intern(&mut self, atom: Atom) -> AtomId {
        *self.interned.entry(atom).or_insert_with_key(|atom| self.atoms.add(atom.clone()))
    }

    pub fn unknown(&mut self) -> Value {
        self.atoms.add(Atom::Unknown(self.atoms.values().len())).into()
    }

    /// One that keeps the range of a byte.
    pub fn unknown_of(&mut self, ty: Type) -> Value {
        let any = self.unknown();
        if ty.is_index() && ty.bytes == 1 { self.wrap(ty, &any) } else { any }
    }

    pub fn product(&mut self, left: &Value, right: &Value) -> Value {
        let degree = |value: &Value| value.0.keys().map(Vec::len).max().unwrap_or(0);
        let is_small = left.0.len() * right.0.len() <= MOST_TERMS && degree(left) + degree(right) <= 8;
        if is_small { left * right } else { self.unknown() }
    }

    /// The conversion to `ty`.
    pub fn wrap(&mut self, ty: Type, value: &Value) -> Value {
        let value = self.unwrapped(value, ty);
        let (least, most) = ty.range();
        match value.as_constant() {
            _ if ty.bytes == 8 => value,
            Some(constant) => {
                (((i128::from(constant) - least).rem_euclid(most - least + 1) + least) as i64).into()
            }
            None => self.intern(Atom::Wrap(ty, value)).into(),
        }
    }

    /// Without the conversions that leave the bits of `ty` alone.
    pub fn unwrapped(&self, value: &Value, ty: Type) -> Value {
        value.map(|atom| match &self.atoms[atom] {
            Atom::Wrap(own, inner) if own.bytes >= ty.bytes => inner.clone(),
            _ => atom.into(),
        })
    }

    pub fn operation(&mut self, shell: &Expr, operands: Vec<Value>, guard: Value) -> Value {
        let mut shell = shell.clone();
        let mut fill = |values: &mut dyn Iterator<Item = i128>| {
            let slots = shell.operands_mut().iter_mut().zip(values);
            slots.for_each(|(slot, value)| *slot = Expr::integer(value, slot.ty));
            shell.clone()
        };
        // A negative constant may stand for a large unsigned one.
        let constants =
            operands.iter().map(|operand| Some(operand.as_constant().filter(|own| *own >= 0)?.into()));
        let filled = constants.collect::<Option<Vec<_>>>().map(|all| fill(&mut all.into_iter()));
        if let Some(constant) = filled.and_then(|filled| filled.folded().as_integer()) {
            return (constant as i64).into();
        }
        let shell = fill(&mut std::iter::repeat(0));
        match (&shell.kind, &operands[..]) {
            (ExprKind::Select(_), [_, then, otherwise]) if then == otherwise => then.clone(),
            (ExprKind::Select(_), [test, then, otherwise]) if test.as_constant().is_some() => {
                if test.is_zero() { otherwise } else { then }.clone()
            }
            _ => self.intern(Atom::Operation { shell, operands, guard }).into(),
        }
    }

    /// On `long`s. It must be one that cannot trap.
    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.operation(&Expr::binary(op, hole(), hole()), vec![left, right], 1.into())
    }

    pub fn select(&mut self, test: Value, then: Value, otherwise: Value) -> Value {
        self.operation(&Expr::select(hole(), hole(), hole()), vec![test, then, otherwise], 1.into())
    }

    pub fn at_least(&mut self, least: i64, value: Value) -> Value {
        if let Some(constant) = value.as_constant() {
            return constant.max(least).into();
        }
        let is_above = self.binary(BinaryOp::Greater, value.clone(), least.into());
        self.select(is_above, value, least.into())
    }

    pub fn not(&mut self, test: Value) -> Value {
        self.operation(
            &Expr::new(ExprKind::Unary(UnaryOp::Not, hole().into()), Type::INT),
            vec![test],
            1.into(),
        )
    }

    pub fn all(&mut self, tests: &[Value]) -> Value {
        let open = tests.iter().filter(|test| test.as_constant().is_none_or(|own| own == 0)).cloned();
        open.reduce(|all, test| self.binary(BinaryOp::And, all, test)).unwrap_or(1.into())
    }

    /// The operator and the sides, if the value is such an operation.
    pub fn as_binary(&self, value: &Value) -> Option<(BinaryOp, Type, [Value; 2])> {
        let Atom::Operation { shell, operands, .. } = &self.atoms[value.as_atom()?] else { return None };
        let ExprKind::Binary(op, sides) = &shell.kind else { return None };
        Some((*op, sides[0].ty, [operands[0].clone(), operands[1].clone()]))
    }

    /// The loops that a value varies with. None if it is unknown.
    pub fn loops(&self, value: &Value) -> Option<BTreeSet<LoopId>> {
        let of_atom = |atom| self.loops.borrow_mut().entry(atom).or_insert_with(|| self.search(atom)).clone();
        Some(value.atoms().map(of_atom).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Whether it is known, and the same in all iterations of the loop.
    pub fn is_invariant(&self, value: &Value, within: LoopId) -> bool {
        self.loops(value).is_some_and(|loops| loops.iter().all(|&own| own < within))
    }

    pub fn define(&mut self, carried: AtomId, first_and_next: [Value; 2]) {
        self.recurrences.insert(carried, first_and_next);
        self.loops.get_mut().clear();
    }

    /// The atoms that one is made of, and itself.
    pub fn reached(&self, start: AtomId) -> HashSet<AtomId> {
        let (mut seen, mut pending) = (HashSet::new(), vec![start]);
        while let Some(atom) = pending.pop() {
            if seen.insert(atom) {
                let parts = match &self.atoms[atom] {
                    Atom::Wrap(_, inner) | Atom::Fixed(_, inner) => vec![inner],
                    Atom::Operation { operands, guard, .. } => operands.iter().chain([guard]).collect(),
                    _ => self.recurrences.get(&atom).into_iter().flatten().collect(),
                };
                pending.extend(parts.into_iter().flat_map(Value::atoms));
            }
        }
        seen
    }

    fn search(&self, start: AtomId) -> Option<BTreeSet<LoopId>> {
        let of_atom = |atom| match self.atoms[atom] {
            Atom::Unknown(_) => Some(None),
            Atom::Iteration(own) | Atom::Carried(own, _) | Atom::Running(own) => Some(Some(own)),
            _ => None,
        };
        self.reached(start).into_iter().filter_map(of_atom).collect()
    }
}

fn hole() -> Expr {
    Expr::integer(0, Type::LONG)
}

impl Substitution {
    pub fn insert(&mut self, atom: AtomId, meaning: Value) {
        self.meanings.insert(atom, meaning);
        self.done.clear();
    }

    pub fn replaces(&self, atom: AtomId) -> bool {
        self.meanings.contains_key(&atom)
    }

    pub fn apply(&mut self, graph: &mut Graph, value: &Value) -> Value {
        let term = |(factors, coefficient): (&[AtomId], i64)| {
            factors.iter().fold(Value::from(coefficient), |product, &atom| {
                let factor = self.atom(graph, atom);
                graph.product(&product, &factor)
            })
        };
        value.terms().map(term).fold(Value::default(), |sum, term| sum + &term)
    }

    fn atom(&mut self, graph: &mut Graph, atom: AtomId) -> Value {
        if let Some(known) = self.done.get(&atom) {
            return known.clone();
        }
        let value = match (self.meanings.get(&atom).cloned(), graph.atoms[atom].clone()) {
            (Some(meaning), _) => self.apply(graph, &meaning),
            (_, Atom::Wrap(ty, inner)) => {
                let inner = self.apply(graph, &inner);
                graph.wrap(ty, &inner)
            }
            (_, Atom::Fixed(expr, guard)) => {
                let guard = self.apply(graph, &guard);
                graph.intern(Atom::Fixed(expr, guard)).into()
            }
            (_, Atom::Operation { shell, operands, guard }) => {
                let operands = operands.iter().map(|operand| self.apply(graph, operand)).collect();
                let guard = self.apply(graph, &guard);
                graph.operation(&shell, operands, guard)
            }
            _ => atom.into(),
        };
        self.done.insert(atom, value.clone());
        value
    }
}
