//! What one thread knows of memory. Distinct pointer symbols are taken to lead to distinct objects.

use std::collections::{BTreeMap, BTreeSet};

use frontend::program::{Program, Scalar, Storage};
use ir::{Affine, Condition, VarId};
use itertools::Itertools;

use super::effects::Summaries;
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

/// What a write may have changed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Object(VarId),
    /// Any object that a pointer may lead to.
    Addressed,
    /// Any variable that another file can name.
    Exported,
    /// Any static variable that does not keep its initial value for good.
    Mutable,
}

impl Target {
    fn object(self) -> Option<VarId> {
        if let Self::Object(base) = self { Some(base) } else { None }
    }
}

#[derive(Clone, Default)]
pub struct Memory {
    areas: BTreeMap<(Target, Scalar), Area>,
}

/// What memory needs in order to make symbols.
pub struct Namer<'a> {
    pub symbols: &'a mut Symbols,
    pub program: &'a Program,
    pub summaries: &'a Summaries<'a>,
    /// How many scopes are open.
    pub depth: usize,
}

impl Namer<'_> {
    fn contents(&mut self, is_per_thread: bool) -> Option<VarId> {
        Some(self.symbols.add(Symbol { is_per_thread, ..Symbol::new(Meaning::Opaque, self.depth) }))
    }

    fn covers(&self, target: Target, base: VarId) -> bool {
        let id = self.symbols.variable(base);
        let variable = id.map(|id| &self.program.variables[id]);
        match target {
            Target::Object(own) => own == base,
            _ if variable.is_some_and(|variable| variable.is_read_only) => false,
            Target::Addressed => variable.is_none_or(|variable| variable.is_addressed),
            Target::Exported => variable.is_some_and(|variable| variable.is_exported),
            Target::Mutable => id.is_some_and(|id| self.summaries.may_change(id)),
        }
    }

    /// How many scopes it lives in.
    fn depth_of(&self, target: Target) -> usize {
        target.object().map_or(0, |base| self.symbols[base].depth)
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
        let area = self.areas.get(&(Target::Object(base), scalar));
        if let Some((_, value)) = area.iter().flat_map(|area| &area.cells).find(|(own, _)| own == address) {
            return value.clone();
        }
        let wider = [Target::Addressed, Target::Exported, Target::Mutable]
            .into_iter()
            .filter(|&target| namer.covers(target, base));
        let wider = wider.filter_map(|target| self.areas.get(&(target, scalar)));
        let version =
            Version { write: area.into_iter().chain(wider).filter_map(|area| area.contents).max(), scalar };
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
        let area = self.areas.entry((Target::Object(base), scalar)).or_default();
        area.contents = namer.contents(namer.is_per_thread(area) || namer.symbols.is_per_thread(&value));
        area.cells
            .retain(|(own, _)| (own.clone() - &address).as_constant().is_some_and(|distance| distance != 0));
        area.cells.drain(..area.cells.len().saturating_sub(MAX_CELLS));
        area.cells.push((address, value));
    }

    /// Notes writes of unknown values.
    pub fn clobber(&mut self, target: Target, scalar: Scalar, is_per_thread: bool, namer: &mut Namer) {
        let is_covered = |&(own, kind): &(Target, Scalar)| {
            kind == scalar && own.object().is_some_and(|base| namer.covers(target, base))
        };
        let covered = match target {
            Target::Object(_) => vec![],
            _ => self.areas.keys().copied().filter(is_covered).collect(),
        };
        for key in covered.into_iter().chain([(target, scalar)]) {
            let area = self.areas.entry(key).or_default();
            *area =
                Area { contents: namer.contents(is_per_thread || namer.is_per_thread(area)), cells: vec![] };
        }
    }

    /// A measure of what it takes to copy.
    pub fn size(&self) -> usize {
        self.areas.len()
    }

    /// Forgets what was written in scopes that have closed, and the objects that lived in those.
    pub fn leave(&mut self, namer: &mut Namer) {
        self.areas.retain(|&(target, _), _| namer.depth_of(target) <= namer.depth);
        for area in self.areas.values_mut() {
            if area.contents.is_some_and(|contents| namer.symbols[contents].depth > namer.depth) {
                *area = Area { contents: namer.contents(namer.is_per_thread(area)), cells: vec![] };
            }
        }
    }

    /// After a barrier of the team at `level`, its threads see the same unknown values in all that they have written.
    pub fn share(&mut self, level: usize, namer: &mut Namer) {
        for (&(target, _), area) in &mut self.areas {
            let is_shared = namer.depth_of(target) <= level;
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
            .filter_map(|(&(target, _), _)| target.object())
            .collect()
    }

    pub fn free(&mut self, base: VarId) {
        Scalar::ALL.into_iter().for_each(|scalar| drop(self.areas.remove(&(Target::Object(base), scalar))));
    }

    /// This memory where `test` holds, and `other` elsewhere.
    pub fn merge(&mut self, other: &Self, test: &Condition, namer: &mut Namer) {
        let keys = self.areas.keys().merge(other.areas.keys()).dedup().copied();
        let differing = keys.filter(|key| self.areas.get(key) != other.areas.get(key)).collect_vec();
        let is_selective = test.values().into_iter().any(|value| namer.symbols.is_per_thread(value));
        for key @ (target, scalar) in differing {
            let areas = [&*self, other].map(|memory| memory.areas.get(&key).cloned().unwrap_or_default());
            let addresses = areas.iter().flat_map(|area| &area.cells).map(|(address, _)| address).unique();
            let cell = |address: &Affine| {
                let [then, otherwise] = [&*self, other]
                    .map(|memory| Some(memory.load(address, target.object()?, scalar, false, namer)));
                Some((address.clone(), namer.symbols.select(test, then?, otherwise?)))
            };
            let cells = addresses.take(MAX_CELLS).filter_map(cell).collect();
            let is_per_thread = is_selective || areas.iter().any(|area| namer.is_per_thread(area));
            self.areas.insert(key, Area { contents: namer.contents(is_per_thread), cells });
        }
    }
}
