//! Runs a function in the reference interpreter, on seeded data. A machine starts from the same bytes, and must
//! end with the same.

use std::collections::BTreeMap;
use std::ops::Range;

use ir::interpret::{Interpreter, Stop, Trap, Value};
use ir::{Affine, Expr, Function, Node, Object, ObjectId, Type, walk};
use itertools::Itertools;
use report::LoopReport;
use report::error::{Error, Result};
use report::simulation::Compiled;
use sim::{SHOWN, seed_key, split_range};

use super::roles::{InputRole, roles};
use super::storage::{Seeds, Storage, read};
use super::{Attempt, Chosen, cannot_set, is_length, printed, quoted};

/// The sizes that the user leaves open are halved until the function runs no more iterations than this.
const QUICK_RUN: u64 = 300_000;
/// Or fewer, in proportion, if the statements of some loop have more operations than this.
const USUAL_BODY: u64 = 40;

/// The bytes of an object's block after a machine's run.
pub type Results<'a> = &'a dyn Fn(ObjectId) -> Vec<u8>;

/// All that the data depend on.
#[derive(Debug, Clone, PartialEq)]
pub struct Inputs {
    /// A scalar or `array[FIRST]`, with its values between commas. A later one overrules an earlier one.
    pub given: Vec<(String, String)>,
    /// For a size that is not given.
    pub default_size: i64,
    pub seed: u64,
    /// For all loops together.
    pub iteration_limit: u64,
}

pub struct Reference<'a> {
    function: &'a Function,
    pub storage: Storage<'a>,
    /// The objects whose values the user gave, or that say where loops begin and end.
    particular: Vec<ObjectId>,
    has_overflowed: bool,
    /// Why the run did not reach its end, if it did not.
    pub cut_short: Option<Error>,
}

/// Values for elements of an object that follow one another, from an index on.
type Preset = (ObjectId, i64, Vec<Value>);

struct DataSearch<'a> {
    function: &'a Function,
    inputs: &'a Inputs,
    roles: BTreeMap<ObjectId, InputRole>,
    presets: Vec<Preset>,
    size: i64,
    /// The length of the rows behind a table of pointers, once the default has proved too short.
    row: Option<i64>,
    /// Whether the last run took `size` for any input.
    uses_size: bool,
}

impl<'a> Reference<'a> {
    pub fn new(chosen: &'a Chosen, inputs: &'a Inputs) -> Result<Self> {
        let mut reference = Self::as_far_as_it_runs(chosen, inputs)?;
        reference.cut_short.take().map_or(Ok(reference), Err)
    }

    /// For when only the data are wanted, and no results.
    pub fn as_far_as_it_runs(chosen: &'a Chosen, inputs: &'a Inputs) -> Result<Self> {
        let (function, roles) = (&chosen.function, roles(&chosen.function));
        let is_size = |(id, object): &(ObjectId, &Object)| {
            is_parameter(object) && object.initializer.is_none() && roles.get(id) == Some(&InputRole::Bound)
        };
        let sizes = function.objects.iter().filter(is_size).map(|(_, object)| &object.name).collect_vec();
        let (for_all, named): (Vec<_>, Vec<_>) = inputs.given.iter().rev().partition(|(place, _)| {
            is_length(place) && object_named(function, place).is_err() && !sizes.is_empty()
        });
        let for_all = for_all.into_iter().flat_map(|(_, value)| sizes.iter().map(move |name| (*name, value)));
        let given = named.into_iter().map(|(place, values)| (place, values)).chain(for_all);
        let presets = given.map(|(place, values)| preset(function, place, values).map_err(cannot_set(place)));
        let (presets, size) = (presets.try_collect()?, inputs.default_size);
        let mut search = DataSearch { function, inputs, roles, presets, size, row: None, uses_size: false };
        let mut first_failure = None;
        loop {
            let Some((mut reference, stop)) = search.run() else { continue };
            let Some(stop) = stop else { return Ok(reference) };
            // If smaller sizes fail too, the first failure is the one to report.
            let first = first_failure.unwrap_or_else(|| {
                reference.cut_short = Some(failure(chosen, inputs, stop));
                reference
            });
            if !search.uses_size || search.size <= 1 {
                return Ok(first);
            }
            (first_failure, search.size) = (Some(first), search.size / 2);
        }
    }

    /// An interpreter at the function's entry, on the same data.
    pub fn restart(&self) -> Interpreter<Storage<'a>> {
        let Function { code: tables, input_homes, .. } = self.function;
        Interpreter::with(tables, self.storage.rewound(), &|var| self.value(input_homes[&var]))
    }

    /// Whether other seeded values would do as well.
    pub fn is_arbitrary(&self, object: ObjectId) -> bool {
        !self.particular.contains(&object)
    }

    /// What a scalar holds on entry.
    pub fn value(&self, object: ObjectId) -> Value {
        read(&self.storage.block(object).before, self.function.objects[object].element)
    }

    /// The integers among the inputs, such as sizes.
    fn parameters(&self) -> Vec<(String, i64)> {
        let inputs = self.function.objects.iter().filter(|(_, object)| is_parameter(object));
        let integers = inputs.filter(|(_, object)| !object.element.is_float());
        integers.map(|(id, object)| (object.name.clone(), self.value(id).integer() as i64)).collect()
    }

    /// Compares a machine's results with the reference's. If sums were `reordered`, floating-point values need only
    /// be close.
    pub fn check(
        &self,
        chosen: &Chosen,
        loops: Vec<LoopReport>,
        results: Results,
        reordered: bool,
    ) -> Compiled {
        Compiled {
            function: self.function.name.clone(),
            parameters: self.parameters(),
            difference: self.difference(results, reordered),
            reordered,
            loops,
            notes: chosen.notes.clone(),
            dump: chosen.dump.clone(),
        }
    }

    /// What a machine left in each of some scalars, arrays or `array[FIRST..END]`.
    pub fn values(&self, places: &[String], results: Results) -> Result<Vec<(String, sim::Value)>> {
        printed(places, |place| self.last_value(place, results))
    }

    fn last_value(&self, place: &str, results: Results) -> Attempt<sim::Value> {
        let (id, elements) = object_at(self.function, place)?;
        let (Object { element: ty, is_array, is_result, .. }, block) =
            (&self.function.objects[id], self.storage.block(id));
        let bytes = if *is_array || *is_result { results(id) } else { block.before.clone() };
        let all = bytes[block.lead..].chunks_exact(ty.bytes.into()).map(|element| match read(element, *ty) {
            Value::Integer(value) => sim::Value::Integer(value as i64),
            Value::Real(value) if ty.bytes == 4 => sim::Value::Single(value as f32),
            Value::Real(value) => sim::Value::Double(value),
        });
        let all = all.collect_vec();
        let elements = elements.unwrap_or(0..SHOWN.min(all.len() as u64));
        match all.get(elements.start as usize..elements.end as usize) {
            Some([only]) if !is_array => Ok(only.clone()),
            Some(values) => Ok(sim::Value::List(values.to_vec())),
            None => Err(format!("the function reaches only {} of its elements", all.len())),
        }
    }

    /// The first result of a machine that is not the reference's.
    fn difference(&self, bytes: Results, reordered: bool) -> Option<String> {
        self.function.objects.iter().filter(|(_, object)| object.is_result).find_map(|(id, object)| {
            let (block, found, ty) = (self.storage.block(id), bytes(id), object.element);
            let size = usize::from(ty.bytes);
            let pairs = block.after.chunks_exact(size).zip(found.chunks_exact(size));
            let mut values = pairs.map(|(wanted, found)| (read(wanted, ty), read(found, ty)));
            let (place, (wanted, found)) = values.find_position(|&(a, b)| !agree(a, b, ty, reordered))?;
            let index = format!("[{}]", place as i64 - (block.lead / size) as i64);
            let name = format!("{}{}", object.name, if object.is_array { &index } else { "" });
            let cause = if self.has_overflowed { " after a signed overflow, which is undefined" } else { "" };
            Some(format!("`{name}` is {}, where the C gives {}{cause}", show(found), show(wanted)))
        })
    }
}

impl<'a> DataSearch<'a> {
    /// The run, with what ended it too early. None if the data have been changed for another try.
    fn run(&mut self) -> Option<(Reference<'a>, Option<Stop>)> {
        let (function, tables) = (self.function, &self.function.code);
        let seeds = function.objects.iter().map(|(id, object)| Seeds {
            key: seed_key(&object.name, self.inputs.seed),
            role: self.roles.get(&id).cloned().unwrap_or(InputRole::Plain),
            range: 1,
        });
        let storage = Storage::new(function, seeds.collect());
        let largest = self.give_values(&storage);
        let entry = |(&var, id): (_, &ObjectId)| (var, storage.scalar(*id, tables.vars[var].ty));
        let scalars: BTreeMap<_, _> = function.input_homes.iter().map(entry).collect();
        let mut interpreter = Interpreter::with(tables, storage, &|var| scalars[&var]);
        let values = |of: &[Affine]| of.iter().map(|length| interpreter.affine(length)).collect_vec();
        let range = |object| {
            let Some(InputRole::Index(lengths)) = self.roles.get(&object) else { return 1 };
            values(lengths).into_iter().filter(|&length| length > 0).min().unwrap_or(largest).max(1) as u64
        };
        let ranges = function.objects.ids().map(range).collect_vec();
        interpreter.memory.extents = tables.arrays.values().map(|array| values(&array.extents)).collect();
        interpreter.memory.seeds.iter_mut().zip(ranges).for_each(|(seeds, range)| seeds.range = range);
        let limit = self.inputs.iteration_limit;
        let limit = if self.uses_size && self.size > 1 { limit.min(quick_run(function)) } else { limit };
        interpreter.iterations_left = limit;
        let outcome = interpreter.run(&function.code.body);
        if let Some(wanted) = interpreter.memory.wanted_row.get().filter(|&row| self.row < Some(row)) {
            self.row = Some(self.row.map_or(wanted, |row| wanted.max(2 * row)));
            return None;
        }
        // Negative seeds can cause overflow, as negative cycles do in a shortest-path kernel. Try again without them.
        let has_overflowed = interpreter.has_overflowed.get();
        let may_be_negative = |id: &ObjectId, role: &mut InputRole| {
            *role == InputRole::Tested && !function.objects[*id].element.is_float()
        };
        if has_overflowed && self.roles.iter_mut().any(|(id, role)| may_be_negative(id, role)) {
            self.roles.retain(|id, role| !may_be_negative(id, role));
            return None;
        }
        let bounds =
            self.roles.iter().filter(|(_, role)| matches!(role, InputRole::Bound | InputRole::Start));
        let particular = bounds.map(|(id, _)| *id).chain(self.presets.iter().map(|&(id, ..)| id)).collect();
        let storage = interpreter.memory;
        storage.fill_gaps();
        let failure =
            outcome.break_value().filter(|stop| matches!(stop, Stop::Trap(_) | Stop::OutOfIterations(_)));
        Some((Reference { function, storage, particular, has_overflowed, cut_short: None }, failure))
    }

    /// The user's values, then those of initializers, then the defaults. Gives the greatest size.
    fn give_values(&mut self, storage: &Storage) -> i64 {
        let (function, mut largest) = (self.function, None);
        for (id, first, values) in &self.presets {
            let ty = function.objects[*id].element;
            for (index, value) in (*first..).zip(values) {
                storage.preset(*id, index * i64::from(ty.bytes), *value, ty);
            }
        }
        let constants = Interpreter::with(&function.code, Storage::new(function, vec![]), &|_| 0.into());
        let rows = function.row_lengths.iter().map(|var| function.input_homes[var]).collect_vec();
        self.uses_size = false;
        for (id, object) in function.objects.iter().filter(|(id, _)| !rows.contains(id)) {
            for (offset, value) in object.initializer.iter().flatten().rev() {
                storage.preset(id, *offset, constants.evaluate(value), value.ty);
            }
            if !is_parameter(object) || !object.element.is_index() {
                continue;
            }
            let is_open = object.initializer.is_none() && self.presets.iter().all(|preset| preset.0 != id);
            let default = match self.roles.get(&id) {
                Some(InputRole::Bound) => {
                    Some(self.size.min(object.element.range().1.min(i64::MAX.into()) as i64))
                }
                Some(InputRole::Start) => Some(0),
                Some(InputRole::Index(_)) => Some(self.size.min(3) / 2),
                // That is how the IR asks whether a pointer is null.
                _ if object.name.ends_with(" != 0)") => Some(1),
                _ => None,
            };
            if let Some(default) = default.filter(|_| is_open) {
                storage.preset(id, 0, default.into(), object.element);
                self.uses_size |= self.roles.get(&id) == Some(&InputRole::Bound);
            }
            if self.roles.get(&id) == Some(&InputRole::Bound) {
                largest = largest.max(Some(storage.scalar(id, object.element).integer() as i64));
            }
        }
        let largest = largest.unwrap_or(self.inputs.default_size);
        rows.iter().for_each(|id| storage.preset(*id, 0, self.row.unwrap_or(largest).into(), Type::LONG));
        largest
    }
}

/// The iterations that the interpreter runs in about a second.
pub fn quick_run(function: &Function) -> u64 {
    let innermost = function.code.loops().filter(|inner| inner.is_innermost());
    let sizes =
        innermost.map(|inner| walk(&inner.body).flat_map(Node::inputs).flat_map(Expr::parts).count() as u64);
    QUICK_RUN * USUAL_BODY / sizes.fold(USUAL_BODY, u64::max)
}

fn is_parameter(object: &Object) -> bool {
    object.is_input && !object.is_array && object.name != "return"
}

/// The object of this name, whatever its case unless that tells two apart.
pub fn object_named(function: &Function, name: &str) -> Attempt<ObjectId> {
    let inputs = || function.objects.iter().filter(|(_, object)| object.is_input);
    let exact = inputs().find(|(_, object)| object.name == name);
    if let Some((id, _)) =
        exact.or_else(|| inputs().find(|(_, object)| object.name.eq_ignore_ascii_case(name)))
    {
        return Ok(id);
    }
    let known = quoted(inputs().map(|(_, object)| &object.name).filter(|name| *name != "return"));
    let known = if known.is_empty() { "locals" } else { &known };
    Err(format!("`{}` uses no parameter or global of that name, only {known}", function.name))
}

/// A name may have brackets of its own, as `s[0].x` does.
fn object_at(function: &Function, place: &str) -> Attempt<(ObjectId, Option<Range<u64>>)> {
    let (name, elements) =
        if object_named(function, place).is_ok() { (place, None) } else { split_range(place)? };
    Ok((object_named(function, name)?, elements))
}

fn preset(function: &Function, place: &str, values: &str) -> Attempt<Preset> {
    let (id, elements) = object_at(function, place)?;
    let first = elements.map_or(0, |range| range.start as i64);
    let Object { element: ty, is_array, length, .. } = function.objects[id];
    let parse = |text: &str| {
        let integer = || text.parse().ok().filter(|value| (ty.range().0..=ty.range().1).contains(value));
        let value =
            if ty.is_float() { text.parse().ok().map(Value::Real) } else { integer().map(Value::Integer) };
        value.ok_or_else(|| format!("`{text}` is no value of the type `{}`", ty.name))
    };
    let values: Vec<_> = values.split(',').map(str::trim).map(parse).try_collect()?;
    let room = if is_array { length.unwrap_or(1 << 24) } else { 1 };
    match first + values.len() as i64 <= room {
        true => Ok((id, first, values)),
        false => Err(format!("it has room for {room} in all")),
    }
}

fn failure(chosen: &Chosen, inputs: &Inputs, jump: Stop) -> Error {
    let name = &chosen.function.name;
    match jump {
        Stop::OutOfIterations(at) => chosen.error(
            format!("`{name}` is still running after {} iterations", inputs.iteration_limit),
            at,
            Some("if the loop does end, give smaller sizes or raise the setting `instruction_limit`"),
        ),
        Stop::Trap(Trap { message, at }) => chosen.error(
            format!("`{name}` cannot run on these values: {message}"),
            at,
            Some("`--param n=…` gives a scalar another value, and `--mem x[0]=…` an array"),
        ),
        Stop::Leave(_) => unreachable!("these are no failures"),
    }
}

/// A NaN's sign and payload may differ.
fn agree(wanted: Value, found: Value, ty: Type, reordered: bool) -> bool {
    let (a, b) = (wanted.real(), found.real());
    let tolerance = if ty.bytes == 4 { 1e-3 } else { 1e-9 } * a.abs().max(1.0);
    wanted == found
        || a.is_nan() && b.is_nan()
        || reordered && ty.is_float() && a.is_finite() && (a - b).abs() <= tolerance
}

fn show(value: Value) -> String {
    match value {
        Value::Integer(value) => value.to_string(),
        Value::Real(value) => format!("{value:?}"),
    }
}
