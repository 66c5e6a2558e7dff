//! Legalization: expands the operations that a processor lacks, or that the host compiles badly, into simpler ones.
//!
//! ```text
//! v = load[stride 2](&x[2*i])   =>   low = load(&x[2*i])
//!                                    high = load(&x[2*i] + 3)
//!                                    v = shuffle[0.0 0.2 1.1 1.3](low, high)
//! ```
//!
//! Afterwards each mask is as wide as the elements that it governs, and each load and store is contiguous.

use ir::{Access, Class, Expr, MathFunction, Type};
use itertools::Itertools;
use machine::{Cpu, InstructionSet};

use crate::{Home, Kernel, Local, Op, Stmt, Ty, Value};

struct Legalizer<'a> {
    kernel: &'a mut Kernel,
    instructions: InstructionSet,
    /// The statements that must run first.
    out: Vec<Stmt>,
}

pub fn legalize(kernel: &mut Kernel, cpu: &Cpu) {
    let mut body = std::mem::take(&mut kernel.main.body);
    Legalizer { kernel, instructions: cpu.instructions, out: vec![] }.block(&mut body);
    kernel.main.body = body;
}

impl Legalizer<'_> {
    fn block(&mut self, block: &mut Vec<Stmt>) {
        for mut stmt in std::mem::take(block) {
            stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner));
            let is_scoped = stmt.declared().is_none();
            // The other statements have no vectors in their own values.
            let legal = match stmt {
                Stmt::Declare(local, Some(value)) => vec![Stmt::Declare(local, Some(self.value(value)))],
                Stmt::Assign(target, value) => vec![Stmt::Assign(target, self.value(value))],
                Stmt::Do(effect) => self.effect(effect),
                _ => vec![stmt],
            };
            let whole = self.out.drain(..).chain(legal).collect_vec();
            block.extend(if is_scoped && whole.len() > 1 { vec![Stmt::Block(whole)] } else { whole });
        }
    }

    fn named(&mut self, name: &str, value: Value) -> Value {
        self.kernel.named(name, value, &mut self.out)
    }

    fn with_legal_operands(&mut self, value: Value) -> Value {
        let mask = value.mask.map(|mask| Box::new(self.value(*mask)));
        let operands = value.operands.into_iter().map(|operand| self.value(operand)).collect();
        Value { mask, operands, ..value }
    }

    fn value(&mut self, value: Value) -> Value {
        let mut value = self.with_legal_operands(value);
        let (ty, Some(lanes)) = (value.ty, value.ty.lanes()) else { return value };
        match value.op {
            Op::Convert => self.convert(value.operands.remove(0), ty.element()),
            Op::Splat | Op::Build if matches!(ty, Ty::Mask(..)) => {
                let ones = |test| Value::from(Expr::integer(-1, ty.element())).only_if(test);
                value.op.of(ty, value.operands.into_iter().map(ones))
            }
            Op::Binary(op) if op.is_comparison() => {
                // Where gcc 12 sees how such masks are made, it may merge them into a choice that SSE2 lacks, and crash.
                let is_risky = self.instructions == InstructionSet::Sse2 && ty == Ty::Mask(8, 2);
                if is_risky { value.then(Op::Opaque) } else { value }
            }
            Op::Binary(op) if matches!(ty, Ty::Mask(..)) => {
                let second = self.convert(value.operands.remove(1), ty.element());
                value.operands.remove(0).binary(op, second)
            }
            Op::Call(MathFunction::SQRT) if self.kernel.nest.semantics.ignores_errno => {
                Op::Root.of(ty, value.operands)
            }
            Op::Call(function) if !function.has_lanes() => {
                let arguments =
                    value.operands.into_iter().map(|operand| self.named("argument", operand)).collect_vec();
                let call = |lane| {
                    Op::Call(function)
                        .of(Ty::Scalar(ty.element()), arguments.iter().map(|vector| extract(vector, lane)))
                };
                by_lane(ty, (0..lanes).map(call), value.mask)
            }
            Op::Gather => {
                let loads =
                    value.operands.into_iter().map(|address| self.kernel.nest.load(pointee(address)).into());
                by_lane(ty, loads, value.mask)
            }
            Op::Load(stride) if stride.abs() > 1 => self.strided_load(&value.operands[0], stride, ty),
            Op::Load(-1) => self.with_fitting_mask(value).then(Op::Reversed),
            _ => self.with_fitting_mask(value),
        }
    }

    fn effect(&mut self, effect: Value) -> Vec<Stmt> {
        let mut effect = self.with_legal_operands(effect);
        match effect.op {
            Op::Scatter => return self.scatter(effect),
            Op::StoreInterleaved => {
                let (address, sources) = effect.operands.split_first().expect("a store has an address");
                let (count, lanes) = (sources.len(), sources[0].ty.lanes().unwrap_or(1));
                let store = |start: usize| {
                    let picks = (start..start + lanes).map(|at| (at % count, at / count));
                    let operands =
                        [address.clone().advanced(start as i64), shuffle(sources, picks.collect())];
                    Stmt::Do(Op::Store(1).of(Ty::Void, operands))
                };
                return (0..count).map(|nth| store(nth * lanes)).collect();
            }
            Op::Store(-1) => effect.operands[1] = effect.operands[1].clone().then(Op::Reversed),
            _ => {}
        }
        vec![Stmt::Do(self.with_fitting_mask(effect))]
    }

    /// With a mask that has the size of its elements, and the order of their memory.
    fn with_fitting_mask(&mut self, mut value: Value) -> Value {
        let element = value.operands.first().map_or(value.ty, |first| first.ty).element();
        let mut mask = value.mask.take().map(|mask| self.convert(*mask, Type::signed(element.bytes)));
        if let Op::Load(stride @ -1) | Op::Store(stride @ -1) = &mut value.op {
            (*stride, mask) = (1, mask.map(|mask| mask.then(Op::Reversed)));
        }
        value.under(mask.as_ref())
    }

    /// Goes by steps for which the host has instructions.
    fn convert(&mut self, value: Value, to: Type) -> Value {
        let (from, shape) = (value.ty.element(), value.ty);
        let widens_at_once = matches!(self.instructions, InstructionSet::Avx2 | InstructionSet::Avx512);
        let like = if from.class == Class::Unsigned { Type::unsigned } else { Type::signed };
        let next = match (from.is_float(), to.is_float()) {
            _ if from == to => return value,
            (false, false) if from.bytes == to.bytes => return Op::Bitcast.of(shape.with(to), [value]),
            (false, false) if from.bytes > 2 * to.bytes => Type::signed(from.bytes / 2),
            (false, false) if to.bytes > 2 * from.bytes && !widens_at_once => like(2 * from.bytes),
            (false, true) if from.bytes < 4 => Type::INT,
            (true, false) if to.bytes < 4 => Type::INT,
            _ => to,
        };
        let widens = next.bytes > from.bytes && (widens_at_once || next.is_float());
        let halves_words =
            widens_at_once && from.is_index() && next.is_index() && (from.bytes, next.bytes) == (8, 4);
        // gcc finds one or two instructions for these, but takes each half apart for its built-in function.
        let op =
            if widens || halves_words && shape.lanes() == Some(4) { Op::ConvertEach } else { Op::Convert };
        self.convert(op.of(shape.with(next), [value]), to)
    }

    /// Picks the elements out of whole vectors, none of which reaches beyond the last of them.
    fn strided_load(&mut self, lowest: &Value, stride: i64, ty: Ty) -> Value {
        let (width, apart) = (ty.lanes().unwrap_or(1), stride.unsigned_abs() as usize);
        let start = |nth: usize| (nth * width).min((width - 1) * (apart - 1));
        let load = |nth| self.named("part", Op::Load(1).of(ty, [lowest.clone().advanced(start(nth) as i64)]));
        let sources = (0..apart).map(load).collect_vec();
        let places = (0..width).map(|lane| apart * if stride < 0 { width - 1 - lane } else { lane });
        shuffle(&sources, places.map(|place| (place / width, place - start(place / width))).collect())
    }

    fn scatter(&mut self, Value { mut operands, mask, .. }: Value) -> Vec<Stmt> {
        let (vector, mut stores) = (self.named("value", operands.remove(0)), Vec::new());
        for (lane, address) in operands.into_iter().enumerate() {
            let mut target = pointee(address.clone());
            // A load of a subscript would have to wait until the processor knows where the stores before it go.
            if mask.is_none() && target.indices().is_none() {
                let alias = Local { ty: Ty::Scalar(address.ty.element()), home: Home::Alias };
                target.array = self.kernel.add_local("to", alias, vec![1.into()]);
                target.subscripts = vec![Expr::index(0)];
                self.out.push(Stmt::Declare(target.array, Some(address)));
            }
            let store = Stmt::Assign(target, extract(&vector, lane));
            stores.push(mask.iter().fold(store, |store, mask| Stmt::when(extract(mask, lane), vec![store])));
        }
        stores
    }
}

fn pointee(address: Value) -> Access {
    let Op::Address(element) = address.op else { unreachable!("each lane names its element") };
    element
}

fn extract(vector: &Value, lane: usize) -> Value {
    Op::Extract(lane).of(Ty::Scalar(vector.ty.element()), [vector.clone()])
}

/// Evaluates the scalars of the active lanes only.
fn by_lane(ty: Ty, scalars: impl Iterator<Item = Value>, mask: Option<Box<Value>>) -> Value {
    let masked =
        |(lane, scalar)| mask.iter().fold(scalar, |scalar: Value, mask| scalar.only_if(extract(mask, lane)));
    Op::Build.of(ty, scalars.enumerate().map(masked))
}

/// Of up to four sources. The host finds an instruction for what is taken from two at most.
fn shuffle(sources: &[Value], picks: Vec<(usize, usize)>) -> Value {
    let ty = sources[0].ty;
    let mut halves = sources.chunks(2).enumerate().map(|(half, pair)| {
        let own = picks.iter().map(|&(source, lane)| (if source / 2 == half { source % 2 } else { 0 }, lane));
        Op::Shuffle(own.collect()).of(ty, pair.to_vec())
    });
    let is_low = picks.iter().map(|pick| Expr::integer(-i128::from(pick.0 < 2), ty.truth().element()).into());
    let (low, is_low) = (halves.next().expect("there are sources"), Op::Build.of(ty.truth(), is_low));
    halves.fold(low, |low, high| is_low.select(low, high))
}
