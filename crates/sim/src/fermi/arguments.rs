//! The launch of a kernel that comes without a host program: seeded data, and the values that the user gives.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::gpu::Launch;
use super::instruction::{Input, Instruction, Op, Operation, Register, Source, Space};
use super::memory::Memory;
use super::{Kernel, Module, Settings, Shape};
use crate::data::{SHOWN, Value, load, seed_key, seeded, split_range, store};
use crate::types::{Kind, Type};

/// By the axes that a kernel uses: its block, and the threads along each axis of its grid, unless they are given.
const DEFAULTS: [([u64; 3], u64); 3] = [([256, 1, 1], 8192), ([16, 16, 1], 64), ([8, 8, 4], 16)];
/// An integer whose name ends so says where something begins, and not how long it is.
const STARTS: [&str; 4] = ["origin", "offset", "start", "first"];

pub struct Arguments<'a> {
    pub launch: Launch<'a>,
    /// The parameters, and then the module's variables.
    named: Vec<Named>,
}

struct Named {
    name: String,
    /// Of an array, that of its elements.
    ty: Type,
    /// None for a scalar.
    address: Option<u64>,
}

impl<'a> Arguments<'a> {
    /// `length` gives the integers their value, and the grid its threads along each axis.
    pub fn new(
        module: &Module,
        kernel: &'a Kernel,
        settings: &Settings,
        length: Option<u64>,
        memory: &mut Memory,
    ) -> Self {
        let axes = kernel.axes();
        let (usual, extent) = DEFAULTS[axes - 1];
        let block = settings.block.or(kernel.required_block).or(kernel.largest_block).unwrap_or(Shape(usual));
        let length = length.or(settings.grid.map(|grid| grid.0[0] * block.0[0])).unwrap_or(extent);
        let covering = |axis: usize| if axis < axes { length.div_ceil(block.0[axis]).max(1) } else { 1 };
        let grid = settings.grid.unwrap_or(Shape(std::array::from_fn(covering)));

        let (mut named, mut arguments) = (vec![], vec![]);
        for parameter in &kernel.parameters {
            let (name, key) = (parameter.name.clone(), seed_key(&parameter.name, settings.seed));
            let element = pointee(kernel, parameter.bytes.start);
            let (ty, address) =
                (element.unwrap_or(parameter.ty), element.map(|ty| memory.add(&name, ty, Some(key))));
            arguments.push(address.unwrap_or(match ty.kind {
                Kind::Float => seeded(key, 0, ty),
                _ if STARTS.iter().any(|ending| name.ends_with(ending)) => 0,
                _ => length,
            }));
            named.push(Named { name, ty, address });
        }
        for (number, variable) in module.variables.iter().enumerate() {
            let address = Some(Memory::address(number));
            named.push(Named { name: variable.name.clone(), ty: variable.ty, address });
        }
        Self { launch: Launch { kernel, grid, block, arguments }, named }
    }

    /// Each parameter's name, with its value unless it leads to an array.
    pub fn parameters(&self) -> Vec<(String, Option<Value>)> {
        let pairs = self.named.iter().zip(&self.launch.arguments);
        let value = |argument: &Named, bits| argument.address.is_none().then(|| argument.ty.value(bits));
        pairs.map(|(argument, &bits)| (argument.name.clone(), value(argument, bits))).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_ok()
    }

    /// Commas separate the values of consecutive elements.
    pub fn write(&mut self, text: &str, values: &str, memory: &mut Memory) -> Result<(), String> {
        let (number, elements, ty) = self.place(text)?;
        let Some(address) = self.named[number].address else {
            return ty.parse(values).map(|bits| self.launch.arguments[number] = bits);
        };
        (elements.start..).zip(values.split(',')).try_for_each(|(index, value)| {
            let bits = ty.parse(value.trim())?;
            memory.element(address, index, ty).map(|bytes| store(bytes, bits))
        })
    }

    pub fn read(&self, text: &str, memory: &mut Memory) -> Result<Value, String> {
        let (number, mut elements, ty) = self.place(text)?;
        let Some(address) = self.named[number].address else {
            return Ok(ty.value(self.launch.arguments[number]));
        };
        if number >= self.launch.arguments.len() && !text.contains('[') {
            elements.end = elements.end.min(memory.contents(address).len() as u64 / ty.bytes());
        }
        let element = |index| memory.element(address, index, ty).map(|bytes| ty.value(load(bytes)));
        elements.map(element).try_collect().map(Value::List)
    }

    /// `NAME[FIRST..END]:TYPE`, of which only the name is needed.
    fn place(&self, text: &str) -> Result<(usize, std::ops::Range<u64>, Type), String> {
        let (text, ty) =
            text.split_once(':').map_or((text, None), |(text, ty)| (text, Some(ty.trim().to_lowercase())));
        let ty = ty.map(|word| {
            Type::named(&word).ok_or(format!("`{word}` is no type of PTX, such as `f64` or `s32`"))
        });
        let (name, elements) = split_range(text)?;
        let number = self.find(name.trim())?;
        if elements.is_some() && self.named[number].address.is_none() {
            return Err("the kernel does not use it as an array".into());
        }
        Ok((number, elements.unwrap_or(0..SHOWN), ty.unwrap_or(Ok(self.named[number].ty))?))
    }

    /// By its name, or a parameter by its place.
    fn find(&self, name: &str) -> Result<usize, String> {
        let kernel = self.launch.kernel;
        let name = name.strip_prefix(&format!("{}_", kernel.name)).unwrap_or(name);
        let names = || self.named.iter().map(|argument| &argument.name);
        let by_name = names()
            .position(|known| known == name)
            .or(names().position(|known| known.eq_ignore_ascii_case(name)));
        by_name.or(name.parse().ok().filter(|&nth| nth < kernel.parameters.len())).ok_or_else(|| {
            let known = names().map(|known| format!("`{known}`")).join(", ");
            let only = if known.is_empty() { "" } else { ", only " };
            format!("`{}` has no such parameter{only}{known}", kernel.name)
        })
    }
}

/// The type of the elements that the parameter at this offset leads to, if an address is made from it.
fn pointee(kernel: &Kernel, offset: u64) -> Option<Type> {
    // An integer is scaled before it joins an address, unless the elements are bytes. Then the pointer comes first.
    reached(kernel, offset, &[0, 1]).filter(|ty| ty.bytes() > 1).or_else(|| reached(kernel, offset, &[0]))
}

/// `terms` are those of a sum that may be the pointer.
fn reached(kernel: &Kernel, offset: u64, terms: &[usize]) -> Option<Type> {
    let loads_pointer = |instruction: &&Instruction| {
        instruction.loads_parameter() && instruction.inputs[0].source == Source::Constant(offset)
    };
    let loads = kernel
        .instructions
        .iter()
        .filter(loads_pointer)
        .filter(|load| load.ty.bits >= 32 && !load.ty.is_float());
    let mut derived: BTreeSet<Register> = loads.flat_map(|load| load.outputs.clone()).collect();
    let is_derived = |derived: &BTreeSet<_>, instruction: &Instruction, nth: usize| {
        instruction.inputs.get(nth).and_then(Input::register).is_some_and(|input| derived.contains(&input))
    };
    let mut count = 0;
    while std::mem::replace(&mut count, derived.len()) < derived.len() {
        for instruction in &kernel.instructions {
            if bases(instruction, terms).iter().any(|&nth| is_derived(&derived, instruction, nth)) {
                derived.extend(&instruction.outputs);
            }
        }
    }
    let reaches = |instruction: &&Instruction| {
        instruction.access().is_some_and(|access| access.space.is_none_or(|space| space == Space::Global))
    };
    let accesses =
        kernel.instructions.iter().filter(reaches).filter(|access| is_derived(&derived, access, 0));
    accesses.map(|access| element_type(kernel, access)).max_by_key(|ty| ty.is_float())
}

/// The inputs that pass their array on to the result, if they are addresses.
fn bases<'a>(instruction: &Instruction, terms: &'a [usize]) -> &'a [usize] {
    match instruction.op {
        Op::Compute(Operation::Add, _) => terms,
        Op::Compute(Operation::Move | Operation::Subtract, _) => &[0],
        Op::Compute(Operation::Select, _) => &[0, 1],
        Op::Compute(Operation::MultiplyAdd(_), _) => &[2],
        _ => &[],
    }
}

/// An access may move mere bits. They are reals if arithmetic takes them for such.
fn element_type(kernel: &Kernel, access: &Instruction) -> Type {
    let mut moved = access.reads().skip(1).chain(access.outputs.clone()).collect_vec();
    let is_copy = |instruction: &&Instruction| matches!(instruction.op, Op::Compute(Operation::Move, _));
    for copy in kernel.instructions.iter().filter(is_copy) {
        if copy.reads().any(|read| moved.contains(&read)) {
            moved.extend(&copy.outputs);
        }
    }
    let is_real = |instruction: &Instruction| {
        instruction.inputs.iter().any(|input| {
            input.ty.is_float() && input.register().is_some_and(|register| moved.contains(&register))
        }) || instruction.ty.is_float() && instruction.outputs.iter().any(|output| moved.contains(output))
    };
    match access.ty.bits >= 32 && kernel.instructions.iter().any(is_real) {
        true => Type { kind: Kind::Float, ..access.ty },
        false if access.ty.bits >= 32 => Type { kind: Kind::Signed, ..access.ty },
        false => access.ty,
    }
}
