//! The memory of the reference run. An element gets its seeded value when it is first touched, so each array ends up
//! just as long as the function needs it.

use std::cell::{Cell, Ref, RefCell, RefMut};

use ir::interpret::{Element, Memory, Value};
use ir::{Class, Function, Object, ObjectId, Type, gcd};
use sim::scramble;

use super::roles::InputRole;

/// No array may take more bytes.
const LARGEST: i64 = 1 << 28;
/// The entries in a row of a sparse matrix, on average.
const ROW: u64 = 4;

/// The values of one object. They depend on its name, its role and the seed alone.
#[derive(Clone)]
pub struct Seeds {
    pub key: u64,
    pub role: InputRole,
    /// Indices are less than this.
    pub range: u64,
}

impl Seeds {
    pub fn at(&self, index: i64, ty: Type) -> Value {
        let (index, random) = (index as u64, scramble(self.key.wrapping_add(index as u64)));
        let pick = |least: i64, greatest: i64| least + (random % (greatest - least + 1) as u64) as i64;
        // Tenths are not exact, so sums in another order come out otherwise.
        match (&self.role, ty.class) {
            (InputRole::Tested, _) if random >> 62 == 0 => 0.into(),
            (InputRole::Tested, Class::Float) => Value::Real(pick(-100, 100) as f64 / 10.0),
            (_, Class::Float) => Value::Real(pick(5, 20) as f64 / 10.0),
            (_, Class::Bool) => pick(0, 1).into(),
            (InputRole::Tested, Class::Signed) => pick(-99, 99).into(),
            (InputRole::Tested | InputRole::Plain, _) => pick(1, 30).into(),
            (InputRole::Bound | InputRole::Start, _) => {
                (index.wrapping_mul(ROW).wrapping_add(random % ROW.min(index.saturating_add(1))) as i64)
                    .into()
            }
            (InputRole::Index(_), _) => {
                // A multiplier that shares no factor with the range repeats no index.
                let range = self.range.min(ty.range().1 as u64 / 2 * 2).max(1);
                let factor =
                    (self.key % range..).find(|&factor| gcd(factor as i64, range as i64) == 1).unwrap_or(1);
                (((index % range * factor + (self.key >> 32)) % range) as i64).into()
            }
        }
        .convert(ty)
    }
}

/// The bytes of one object.
#[derive(Clone, Default)]
pub struct Block {
    /// The number of bytes before element 0, for negative subscripts.
    pub lead: usize,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
    is_seeded: Vec<bool>,
}

impl Block {
    /// Makes room for an element, and gives it its first value unless it has one. Gives its place.
    fn touch(&mut self, offset: i64, ty: Type, first: impl FnOnce() -> Value) -> usize {
        if offset + (self.lead as i64) < 0 {
            let more = (offset.unsigned_abs() as usize - self.lead).next_multiple_of(8);
            self.lead += more;
            self.before.splice(..0, vec![0; more]);
            self.after.splice(..0, vec![0; more]);
            self.is_seeded.splice(..0, vec![false; more]);
        }
        let start = (offset + self.lead as i64) as usize;
        let end = start + usize::from(ty.bytes);
        if end > self.before.len() {
            self.before.resize(end, 0);
            self.after.resize(end, 0);
            self.is_seeded.resize(end, false);
        }
        if !self.is_seeded[start..end].contains(&true) {
            let value = first();
            write(&mut self.before[start..], value, ty);
            write(&mut self.after[start..], value, ty);
            self.is_seeded[start..end].fill(true);
        }
        start
    }
}

pub fn read(bytes: &[u8], ty: Type) -> Value {
    Value::from_bits(sim::load(&bytes[..ty.bytes.into()]), ty)
}

fn write(bytes: &mut [u8], value: Value, ty: Type) {
    sim::store(&mut bytes[..ty.bytes.into()], value.to_bits(ty));
}

pub struct Storage<'a> {
    function: &'a Function,
    /// By object.
    blocks: Vec<RefCell<Block>>,
    pub seeds: Vec<Seeds>,
    /// By array: the lengths of its rows.
    pub extents: Vec<Vec<i64>>,
    /// The length that the rows of a table of pointers would have needed, if they were too short.
    pub wanted_row: Cell<Option<i64>>,
}

impl<'a> Storage<'a> {
    pub fn new(function: &'a Function, seeds: Vec<Seeds>) -> Self {
        let blocks = function.objects.values().map(|_| RefCell::default()).collect();
        Self { function, blocks, seeds, extents: vec![], wanted_row: Cell::new(None) }
    }

    /// With the elements that this run began with.
    pub fn rewound(&self) -> Self {
        let rewound =
            |block: Ref<Block>| RefCell::new(Block { after: block.before.clone(), ..block.clone() });
        let blocks = self.blocks.iter().map(RefCell::borrow).map(rewound).collect();
        Self { blocks, extents: self.extents.clone(), ..Self::new(self.function, self.seeds.clone()) }
    }

    pub fn block(&self, object: ObjectId) -> Ref<'_, Block> {
        self.blocks[object.index()].borrow()
    }

    /// The present bytes of one element, if the object reaches so far. `offset` is in bytes.
    pub fn element(&self, object: ObjectId, offset: i64, ty: Type) -> Option<RefMut<'_, [u8]>> {
        let block = self.blocks[object.index()].borrow_mut();
        let start = usize::try_from(offset.checked_add(block.lead as i64)?).ok()?;
        RefMut::filter_map(block, |block| block.after.get_mut(start..start + usize::from(ty.bytes))).ok()
    }

    /// Gives an element its first value, unless it has one. `offset` is in bytes.
    pub fn preset(&self, object: ObjectId, offset: i64, value: Value, ty: Type) {
        self.blocks[object.index()].borrow_mut().touch(offset, ty, || value);
    }

    /// The value of a scalar on entry.
    pub fn scalar(&self, object: ObjectId, ty: Type) -> Value {
        let start = self.touch(object, 0, ty);
        read(&self.block(object).before[start..], ty)
    }

    fn touch(&self, object: ObjectId, offset: i64, ty: Type) -> usize {
        let (Object { initializer, is_input, .. }, nth) = (&self.function.objects[object], object.index());
        self.blocks[nth].borrow_mut().touch(offset, ty, || match initializer.is_none() && *is_input {
            true => self.seeds[nth].at(offset / i64::from(ty.bytes), ty),
            false => 0.into(),
        })
    }

    /// The object, and the place in its block.
    fn locate(&self, (array, subscripts): &Element) -> Result<(ObjectId, usize, Type), String> {
        let Function { objects, array_homes, code, .. } = self.function;
        let (object, declared) = (array_homes[array], &code.arrays[*array]);
        let (Object { name, length, .. }, extents) = (&objects[object], &self.extents[array.index()]);
        let mut index = subscripts.first().copied().unwrap_or(0);
        // The subscripts after the first go with the last extents.
        let rows = extents.iter().zip(&declared.extents).rev();
        for (&subscript, (&extent, spelling)) in subscripts.iter().skip(1).rev().zip(rows).rev() {
            if subscript >= extent && self.function.row_lengths.iter().any(|&row| spelling.mentions(row)) {
                self.wanted_row.set(Some(subscript + 1));
                return Err(format!("the rows of `{name}` have only {extent} elements"));
            }
            index = index.saturating_mul(extent).saturating_add(subscript);
        }
        let offset = index.saturating_mul(declared.element.bytes.into());
        if let Some(length) = length.filter(|length| !(0..*length).contains(&index)) {
            return Err(format!("it reaches element {index} of `{name}`, which has {length}"));
        }
        if offset.unsigned_abs() > LARGEST as u64 {
            return Err(format!("it reaches element {index} of `{name}`, which is too far to simulate"));
        }
        Ok((object, self.touch(object, offset, declared.element), declared.element))
    }

    /// Seeds the elements that were never touched, so that a stray store to one shows.
    pub fn fill_gaps(&self) {
        for (object, &Object { element, .. }) in self.function.objects.iter() {
            let (lead, length) =
                (self.block(object).lead as i64, self.block(object).before.len().max(1) as i64);
            for offset in (-lead..length - lead).step_by(element.bytes.into()) {
                self.touch(object, offset, element);
            }
        }
    }
}

impl Memory for Storage<'_> {
    fn load(&self, element: Element) -> Result<Value, String> {
        let (object, start, ty) = self.locate(&element)?;
        Ok(read(&self.block(object).after[start..], ty))
    }

    fn store(&mut self, element: Element, value: Value) -> Result<(), String> {
        let (object, start, ty) = self.locate(&element)?;
        write(&mut self.blocks[object.index()].get_mut().after[start..], value, ty);
        Ok(())
    }
}
