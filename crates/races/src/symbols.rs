//! Symbolic values. A value is an [`Affine`] over symbols, and an address is a pointer symbol plus bytes.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use frontend::program::VariableId;
use ir::{Affine, Atom, BinaryOp, Condition, VarId};
use itertools::Itertools;

use super::memory::Version;

/// A value past one of these limits becomes opaque, which keeps arithmetic inside 64 bits and the solver quick.
const MAX_MAGNITUDE: i128 = 1 << 40;
const MAX_SIZE: usize = 48;
const MAX_CASES: usize = 4;
const MAX_LIMITS: usize = 24;

pub struct Symbol {
    pub meaning: Meaning,
    /// It has one value for each run of this many scopes, counted from the outermost.
    pub depth: usize,
    pub is_pointer: bool,
    /// Whether threads may tell themselves apart by it.
    pub is_per_thread: bool,
    /// Whether it stands for arithmetic that is too hard to follow. Unlike data, it is not free to take any value.
    pub is_approximate: bool,
}

impl Symbol {
    pub fn new(meaning: Meaning, depth: usize) -> Self {
        let (is_pointer, is_per_thread) = (matches!(meaning, Meaning::Object(_)), meaning == Meaning::Thread);
        Self { meaning, depth, is_pointer, is_per_thread, is_approximate: false }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Meaning {
    /// The address of a variable, or of a block on the heap.
    Object(Option<VariableId>),
    /// The number of a thread in its team, or of a team in its league.
    Thread,
    /// The number of an iteration, from 0.
    Trip(Bound),
    Product(Vec<Atom>),
    /// By a divisor that is no constant.
    Remainder(Affine, Affine),
    Operation(BinaryOp, Affine, Affine),
    Loaded {
        address: Affine,
        is_byte: bool,
        version: Version,
    },
    Opaque,
}

/// What is known of how long a loop runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Bound {
    Constant,
    Symbolic,
    Unknown,
}

#[derive(Default)]
pub struct Symbols {
    all: Vec<Symbol>,
    interned: HashMap<Meaning, VarId>,
    /// That subscripts stay within their arrays, under the deepest symbol of each.
    limits: HashMap<VarId, Vec<Condition>>,
}

impl Symbols {
    pub fn add(&mut self, symbol: Symbol) -> VarId {
        self.all.push(symbol);
        VarId::new(self.all.len() - 1)
    }

    pub fn fresh(&mut self, meaning: Meaning, depth: usize) -> VarId {
        self.add(Symbol::new(meaning, depth))
    }

    /// The same symbol for the same meaning.
    pub fn intern(&mut self, symbol: Symbol) -> Affine {
        let meaning = symbol.meaning.clone();
        let id = self.interned.get(&meaning).copied().unwrap_or_else(|| self.add(symbol));
        self.interned.insert(meaning, id);
        id.into()
    }

    /// A symbol that varies wherever one of `sources` does.
    pub fn derived<'a>(&self, meaning: Meaning, sources: impl IntoIterator<Item = &'a Affine>) -> Symbol {
        let sources = sources.into_iter().flat_map(Affine::vars).collect_vec();
        let is_arithmetic =
            matches!(meaning, Meaning::Product(_) | Meaning::Remainder(..) | Meaning::Operation(..));
        let is_hard = |&id: &VarId| self[id].is_approximate || is_arithmetic && self.is_exact(id);
        Symbol {
            is_per_thread: sources.iter().any(|&id| self[id].is_per_thread),
            is_approximate: !matches!(meaning, Meaning::Loaded { .. }) && sources.iter().any(is_hard),
            ..Symbol::new(meaning, sources.iter().map(|&id| self[id].depth).max().unwrap_or(0))
        }
    }

    pub fn approximation<'a>(&mut self, sources: impl IntoIterator<Item = &'a Affine>) -> VarId {
        self.add(Symbol { is_approximate: true, ..self.derived(Meaning::Opaque, sources) })
    }

    pub fn opaque<'a>(&mut self, sources: impl IntoIterator<Item = &'a Affine>) -> Affine {
        self.add(self.derived(Meaning::Opaque, sources)).into()
    }

    pub fn note_limit(&mut self, limit: Condition) {
        let Some(deepest) = limit.vars().into_iter().max_by_key(|&id| self[id].depth) else { return };
        let known = self.limits.entry(deepest).or_default();
        if known.len() < MAX_LIMITS && limit.is_linear() && !known.contains(&limit) {
            known.push(limit);
        }
    }

    /// What the program is trusted to see to, for the symbols of a value. Constant loops are taken as they are.
    pub fn limits(&self, value: &Affine) -> impl Iterator<Item = Condition> {
        let is_open = |limit: &&Condition| {
            limit.vars().into_iter().any(|id| self[id].meaning != Meaning::Trip(Bound::Constant))
        };
        value.vars().into_iter().filter_map(|id| self.limits.get(&id)).flatten().filter(is_open).cloned()
    }

    pub fn depth(&self, value: &Affine) -> usize {
        value.vars().into_iter().map(|id| self[id].depth).max().unwrap_or(0)
    }

    pub fn is_per_thread(&self, value: &Affine) -> bool {
        value.vars().into_iter().any(|id| self[id].is_per_thread)
    }

    /// Whether it takes each value that the conditions on it allow.
    pub fn is_exact(&self, id: VarId) -> bool {
        matches!(self[id].meaning, Meaning::Thread | Meaning::Trip(_))
    }

    /// Whether it is unknown, and changes within a run of so many scopes.
    pub fn is_data(&self, id: VarId, level: usize) -> bool {
        !self.is_exact(id) && self[id].depth > level
    }

    /// The pointer that an address is an offset from.
    pub fn base(&self, address: &Affine) -> Option<VarId> {
        let pointers = address.terms().filter_map(|term| match term {
            (&Atom::Var(id), 1) if self[id].is_pointer => Some(id),
            _ => None,
        });
        pointers.exactly_one().ok()
    }

    pub fn variable(&self, base: VarId) -> Option<VariableId> {
        if let Meaning::Object(variable) = self[base].meaning { variable } else { None }
    }

    pub fn constant(&mut self, value: i64) -> Affine {
        if i128::from(value).abs() > MAX_MAGNITUDE { self.opaque([]) } else { value.into() }
    }

    pub fn select(&mut self, test: &Condition, then: Affine, otherwise: Affine) -> Affine {
        if then == otherwise {
            return then;
        }
        let is_pointer = [&then, &otherwise].iter().any(|value| self.base(value).is_some());
        let value = Affine::select(test.clone(), then, otherwise);
        if is_pointer && value.has_select() {
            return self.add(Symbol { is_pointer, ..self.derived(Meaning::Opaque, [&value]) }).into();
        }
        self.bounded(value)
    }

    /// Dividends are taken not to be negative.
    pub fn binary(&mut self, op: BinaryOp, left: Affine, right: Affine) -> Affine {
        use BinaryOp::*;
        let value = match (op, right.as_constant()) {
            (Add, _) => left + right,
            (Subtract, _) => left - right,
            (Multiply, _) => self.product(&left, &right),
            (ShiftLeft, Some(bits @ 0..31)) => self.product(&left, &(1 << bits).into()),
            (ShiftRight, Some(bits @ 0..31)) => left.floor(1 << bits),
            (Divide, Some(divisor @ 1..=ir::MAX_COEFFICIENT)) => left.floor(divisor),
            (Remainder, Some(divisor @ 1..=ir::MAX_COEFFICIENT)) => left.modulo(divisor),
            (BitAnd, Some(mask @ 0..ir::MAX_COEFFICIENT)) if mask & (mask + 1) == 0 => left.modulo(mask + 1),
            (BitXor, Some(1)) => left.clone() + 1 - left.modulo(2) * 2,
            (Remainder, None) => {
                self.intern(self.derived(Meaning::Remainder(left.clone(), right.clone()), [&left, &right]))
            }
            _ => self.operation(op, &left, &right),
        };
        self.bounded(value)
    }

    fn operation(&mut self, op: BinaryOp, left: &Affine, right: &Affine) -> Affine {
        self.intern(self.derived(Meaning::Operation(op, left.clone(), right.clone()), [left, right]))
    }

    /// Multiplies out, so that `(i + 1) * n` and `i * n + n` are the same value.
    fn product(&mut self, left: &Affine, right: &Affine) -> Affine {
        let ([left_magnitude, right_magnitude], pairs) =
            ([left, right].map(magnitude), left.terms().count() * right.terms().count());
        if left_magnitude * right_magnitude > MAX_MAGNITUDE || pairs > MAX_SIZE {
            return self.operation(BinaryOp::Multiply, left, right);
        }
        let mut sum = left.clone() * right.constant() + (right.clone() - right.constant()) * left.constant();
        for ((first, first_factor), (second, second_factor)) in
            left.terms().cartesian_product(right.terms().collect_vec())
        {
            let factors =
                [first, second].into_iter().flat_map(|atom| self.factors(atom)).sorted().collect_vec();
            let sources = [first, second].map(|atom| Affine::from(atom.clone()));
            let meaning = if factors.len() > MAX_CASES * 2 {
                Meaning::Operation(BinaryOp::Multiply, sources[0].clone(), sources[1].clone())
            } else {
                Meaning::Product(factors)
            };
            sum = sum + self.intern(self.derived(meaning, &sources)) * (first_factor * second_factor);
        }
        sum
    }

    pub fn factors(&self, atom: &Atom) -> Vec<Atom> {
        match self.meaning(atom) {
            Some(Meaning::Product(factors)) => factors.clone(),
            _ => vec![atom.clone()],
        }
    }

    pub fn meaning(&self, atom: &Atom) -> Option<&Meaning> {
        if let &Atom::Var(id) = atom { Some(&self[id].meaning) } else { None }
    }

    fn bounded(&mut self, value: Affine) -> Affine {
        let is_small =
            size(&value) <= MAX_SIZE && value.cases() <= MAX_CASES && magnitude(&value) <= MAX_MAGNITUDE;
        if is_small { value } else { self.approximation([&value]).into() }
    }
}

/// A bound on its coefficients, however its parts are multiplied out.
fn magnitude(value: &Affine) -> i128 {
    let of_term = |(atom, factor): (&Atom, i64)| {
        i128::from(factor).abs() * parts(atom).map(magnitude).fold(1, i128::max)
    };
    value.terms().map(of_term).fold(i128::from(value.constant()).abs(), i128::max)
}

pub fn size(value: &Affine) -> usize {
    1 + value.terms().map(|(atom, _)| 1 + parts(atom).map(size).sum::<usize>()).sum::<usize>()
}

fn parts(atom: &Atom) -> impl Iterator<Item = &Affine> {
    let tested = if let Atom::Select(select) = atom { select.0.values() } else { vec![] };
    atom.operands().into_iter().chain(tested)
}

impl Index<VarId> for Symbols {
    type Output = Symbol;

    fn index(&self, id: VarId) -> &Symbol {
        &self.all[id.index()]
    }
}

impl IndexMut<VarId> for Symbols {
    fn index_mut(&mut self, id: VarId) -> &mut Symbol {
        &mut self.all[id.index()]
    }
}
