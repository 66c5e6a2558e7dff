//! What one thread knows of memory. Distinct pointer symbols are taken to lead to distinct objects.

use std::collections::{BTreeMap, BTreeSet};

use frontend::program::{Program, Scalar, Storage};
use ir::{Affine, Condition, VarId};
use itertools::Itertools;

use super::symbols::{Meaning, Symbol, Symbols};

/// Only so many of the latest stores to one object are remembered.
const MAX_CELLS: usize = 16;

/// Names the contents of an area between two writes, so that two loads from one address give one symbol.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Version {
    /// None until the first write. It is a symbol, so a later one compares greater.
    pub write: Option<VarId>,
    pub scalar: Scalar,
}

/// The scalars of one kind in one object.
#[derive(Clone, Default, PartialEq)]
struct Area {
    /// Stands for all that the cells do not tell. It has their depth.
    contents: Option<VarId>,
    /// Addresses, with what was stored there.
    cells: Vec<(Affine, Affine)>,
}

#[derive(Clone, Default)]
pub struct Memory {
    /// An area without a base stands for writes through pointers that may lead anywhere.
    areas: BTreeMap<(Option<VarId>, Scalar), Area>,
}

/// What memory needs in order to make symbols.
pub struct Namer<'a> {
    pub symbols: &'a mut Symbols,
    pub program: &'a Program,
    /// How many scopes are open.
    pub depth: usize,
}

impl Namer<'_> {
    fn contents(&mut self, is_per_thread: bool) -> Option<VarId> {
        Some(self.symbols.add(Symbol {
            meaning: Meaning::Opaque,
            depth: self.depth,
            is_pointer: false,
            is_per_thread,
        }))
    }

    /// Whether an unknown pointer, or another file, can reach the object.
    fn is_exposed(&self, base: VarId) -> bool {
        let variable = self.symbols.variable(base).map(|id| &self.program.variables[id]);
        variable.is_none_or(|variable| variable.is_addressed && !variable.is_read_only)
    }

    fn is_per_thread(&self, area: &Area) -> bool {
        area.contents.is_some_and(|contents| self.symbols[contents].is_per_thread)
            || area.cells.iter().any(|(_, value)| self.symbols.is_per_thread(value))
    }
}

impl Memory {
    pub fn load(
        &self,
        address: &Affine,
        base: VarId,
        scalar: Scalar,
        is_byte: bool,
        namer: &mut Namer,
    ) -> Affine {
        let area = self.areas.get(&(Some(base), scalar));
        if let Some((_, value)) = area.iter().flat_map(|area| &area.cells).find(|(own, _)| own == address) {
            return value.clone();
        }
        let anywhere = self.areas.get(&(None, scalar)).filter(|_| namer.is_exposed(base));
        let version = Version {
            write: area.into_iter().chain(anywhere).filter_map(|area| area.contents).max(),
            scalar,
        };
        let variable = namer.symbols.variable(base).map(|id| &namer.program.variables[id]);
        let initial =
            variable.filter(|_| version.write.is_none()).zip((address.clone() - base).as_constant());
        if let Some(&value) = initial.and_then(|(variable, offset)| variable.initial.get(&offset)) {
            return namer.symbols.constant(value);
        }
        let contents = version.write.map(Affine::from);
        let symbol = namer.symbols.derived(
            Meaning::Loaded { address: address.clone(), is_byte, version },
            [address].into_iter().chain(&contents),
        );
        let symbol = Symbol { is_pointer: scalar == Scalar::Pointer, ..symbol };
        match variable.is_some_and(|variable| variable.storage == Storage::Thread) {
            true => namer
                .symbols
                .add(Symbol { meaning: Meaning::Opaque, depth: namer.depth, is_per_thread: true, ..symbol })
                .into(),
            false => namer.symbols.intern(symbol),
        }
    }

    pub fn store(&mut self, address: Affine, base: VarId, scalar: Scalar, value: Affine, namer: &mut Namer) {
        let area = self.areas.entry((Some(base), scalar)).or_default();
        area.contents = namer.contents(namer.is_per_thread(area) || namer.symbols.is_per_thread(&value));
        area.cells
            .retain(|(own, _)| (own.clone() - &address).as_constant().is_some_and(|distance| distance != 0));
        area.cells.drain(..area.cells.len().saturating_sub(MAX_CELLS));
        area.cells.push((address, value));
    }

    /// Notes writes of unknown values to an object, or without one to all that pointers can reach.
    pub fn clobber(&mut self, base: Option<VarId>, scalar: Scalar, is_per_thread: bool, namer: &mut Namer) {
        self.areas.entry((base, scalar)).or_default();
        for (&(own, kind), area) in &mut self.areas {
            if kind == scalar
                && (own == base || base.is_none() && own.is_some_and(|own| namer.is_exposed(own)))
            {
                *area = Area {
                    contents: namer.contents(is_per_thread || namer.is_per_thread(area)),
                    cells: vec![],
                };
            }
        }
    }

    /// Forgets what was written in scopes that have closed, and the objects that lived in those.
    pub fn leave(&mut self, namer: &mut Namer) {
        self.areas.retain(|(base, _), _| base.is_none_or(|base| namer.symbols[base].depth <= namer.depth));
        for area in self.areas.values_mut() {
            if area.contents.is_some_and(|contents| namer.symbols[contents].depth > namer.depth) {
                *area = Area { contents: namer.contents(namer.is_per_thread(area)), cells: vec![] };
            }
        }
    }

    /// After a barrier of the team at `level`, its threads see the same unknown values in all that they have written.
    pub fn share(&mut self, level: usize, namer: &mut Namer) {
        for ((base, _), area) in &mut self.areas {
            let is_shared = base.is_none_or(|base| namer.symbols[base].depth <= level);
            if is_shared && area.contents.is_some_and(|contents| namer.symbols[contents].depth > level) {
                *area = Area { contents: namer.contents(false), cells: vec![] };
            }
        }
    }

    /// The objects of which something is known.
    pub fn known_objects(&self) -> BTreeSet<VarId> {
        self.areas
            .iter()
            .filter(|(_, area)| !area.cells.is_empty())
            .filter_map(|((base, _), _)| *base)
            .collect()
    }

    pub fn free(&mut self, base: VarId) {
        Scalar::ALL.into_iter().for_each(|scalar| drop(self.areas.remove(&(Some(base), scalar))));
    }

    /// This memory where `test` holds, and `other` elsewhere.
    pub fn merge(&mut self, other: &Self, test: &Condition, namer: &mut Namer) {
        let keys = self.areas.keys().merge(other.areas.keys()).dedup().copied();
        let differing = keys.filter(|key| self.areas.get(key) != other.areas.get(key)).collect_vec();
        let is_selective = test.values().into_iter().any(|value| namer.symbols.is_per_thread(value));
        for key @ (base, scalar) in differing {
            let areas = [&*self, other].map(|memory| memory.areas.get(&key).cloned().unwrap_or_default());
            let addresses = areas.iter().flat_map(|area| &area.cells).map(|(address, _)| address).unique();
            let cell = |address: &Affine| {
                let [then, otherwise] =
                    [&*self, other].map(|memory| Some(memory.load(address, base?, scalar, false, namer)));
                Some((address.clone(), namer.symbols.select(test, then?, otherwise?)))
            };
            let cells = addresses.take(MAX_CELLS).filter_map(cell).collect();
            let is_per_thread = is_selective || areas.iter().any(|area| namer.is_per_thread(area));
            self.areas.insert(key, Area { contents: namer.contents(is_per_thread), cells });
        }
    }
}
