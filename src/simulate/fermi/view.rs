//! The host's memory as a nest sees it, and the nest's guard.

use std::collections::{BTreeMap, BTreeSet};

use ir::interpret::{Element, Interpreter, Memory, Value};
use ir::{Addressing, ArrayId, Condition, Function, ObjectId, Scan, Type, VarId, VarKind};

use super::job::Job;
use crate::simulate::storage::{Storage, read};

pub struct View<'a> {
    storage: &'a Storage<'a>,
    homes: BTreeMap<ArrayId, Home>,
}

/// Where one of the nest's arrays lies.
struct Home {
    object: ObjectId,
    /// In bytes.
    start: i64,
    extents: Vec<i64>,
    element: Type,
}

impl<'a> View<'a> {
    pub fn new(storage: &'a Storage) -> Self {
        Self { storage, homes: BTreeMap::new() }
    }

    /// The object and the offset in bytes.
    pub fn locate(&self, array: ArrayId, subscripts: &[i64]) -> (ObjectId, i64) {
        let Home { object, start, extents, element } = &self.homes[&array];
        (*object, in_rows(subscripts, extents).saturating_mul(element.bytes.into()).saturating_add(*start))
    }
}

impl Memory for View<'_> {
    fn load(&self, (array, subscripts): Element) -> Result<Value, String> {
        let ((object, offset), ty) = (self.locate(array, &subscripts), self.homes[&array].element);
        let bytes =
            self.storage.element(object, offset, ty).ok_or("the function never reaches this element")?;
        Ok(read(&bytes, ty))
    }

    fn store(&mut self, _: Element, _: Value) -> Result<(), String> {
        Err("a guard only reads".into())
    }
}

/// The row-major index of an element. `extents` may include that of the first dimension.
pub fn in_rows(subscripts: &[i64], extents: &[i64]) -> i64 {
    let Some((first, rest)) = subscripts.split_first() else { return 0 };
    let rows = rest.iter().zip(&extents[extents.len() - rest.len()..]);
    rows.fold(*first, |row, (next, extent)| row.saturating_mul(*extent).saturating_add(*next))
}

impl Job<'_, '_> {
    /// The guard. Computes the nest's variables, or else says which of its assumptions fails.
    pub fn check(&mut self, function: &Function) -> Result<(), String> {
        let (nest, requirements) = (self.nest, self.requirements);
        for reached in &requirements.dereferenceable_if {
            self.require(reached, "the loop has iterations")?;
        }
        self.establish(nest.vars.ids().filter(|&var| !nest.needs_data(var)))?;
        self.lay_out(function);
        for (condition, meaning) in &requirements.conditions {
            self.require(condition, meaning)?;
        }
        self.establish(nest.vars.ids())?;
        for distinct in &requirements.distinct {
            let indices = self.scan(&distinct.scan, 0);
            if BTreeSet::from_iter(&indices).len() < indices.len() {
                return Err(format!("{} holds an index twice", nest.arrays[distinct.indices].name));
            }
        }
        Ok(())
    }

    fn require(&mut self, condition: &Condition, meaning: &str) -> Result<(), String> {
        self.establish(condition.vars())?;
        self.sizes.holds(condition).then_some(()).ok_or_else(|| format!("it does not hold that {meaning}"))
    }

    /// Computes the variables that are not yet known, each after those that it depends on.
    fn establish(&mut self, vars: impl IntoIterator<Item = VarId>) -> Result<(), String> {
        for var in vars {
            if self.sizes.vars.contains_key(&var) {
                continue;
            }
            self.establish(self.nest.needs(var))?;
            let value = match &self.nest.vars[var].kind {
                VarKind::Input(_) => self.host.evaluate(&self.links.inputs[&var]),
                VarKind::Derived(value) => self.sizes.evaluate(value),
                // Where there is no value, the two make an empty range.
                VarKind::Extreme { scan, greatest } => {
                    let values = self.scan(scan, 0).into_iter();
                    let [least, most] = [i32::MIN, i32::MAX].map(i64::from);
                    if *greatest { values.max().unwrap_or(least) } else { values.min().unwrap_or(most) }
                        .into()
                }
                VarKind::Counter { .. } => continue,
            };
            self.sizes.vars.insert(var, value);
            if let Some((_, range)) = self.requirements.wide_sizes.iter().find(|size| size.0 == var) {
                self.require(range, &format!("{} is a size", self.nest.vars[var].name))?;
            }
        }
        Ok(())
    }

    fn lay_out(&mut self, function: &Function) {
        for (&id, first) in &self.links.arrays {
            let (array, own) = (&self.nest.arrays[id], &self.host.memory.extents[first.array.index()]);
            let before = in_rows(&self.host.element(first).1, own);
            let mut start = before * i64::from(function.code.arrays[first.array].element.bytes);
            if let Addressing::Recovered { offset, .. } = &array.addressing {
                start += self.sizes.affine(offset) * i64::from(array.element.bytes);
            }
            let extents = match array.addressing {
                Addressing::Table(_) => own.clone(),
                _ => array.extents.iter().map(|extent| self.sizes.affine(extent)).collect(),
            };
            let object = function.array_homes[&first.array];
            self.sizes.memory.homes.insert(id, Home { object, start, extents, element: array.element });
        }
    }

    /// The values that a scan visits, in its loops from `depth` inward.
    fn scan(&mut self, scan: &Scan, depth: usize) -> Vec<i64> {
        let number = |sizes: &Interpreter<View>, value| sizes.evaluate(value).integer() as i64;
        let Some(each) = scan.loops.get(depth) else {
            return Vec::from_iter(self.sizes.holds(&scan.when).then(|| number(&self.sizes, &scan.value)));
        };
        let data_bounds =
            each.data_bounds.as_ref().map(|ends| ends.each_ref().map(|end| number(&self.sizes, end)));
        let mut counter = data_bounds.map_or_else(|| number(&self.sizes, &each.start), |[first, _]| first);
        let mut values = Vec::new();
        loop {
            self.sizes.vars.insert(each.counter, counter.into());
            if data_bounds
                .map_or_else(|| number(&self.sizes, &each.condition) == 0, |[_, last]| counter > last)
            {
                return values;
            }
            values.extend(self.scan(scan, depth + 1));
            counter += each.step;
        }
    }
}
