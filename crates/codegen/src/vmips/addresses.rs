//! Addresses, and their strength reduction: `a[i]` in a loop becomes a pointer that advances by a stride.

use ir::{Access, Affine, ArrayId, Expr, Nest, VarId};
use itertools::Itertools;
use opt::lower::{Code, Loop};
use sim::vmips::instruction::{Address, Operand, R};

use super::Emitter;
use super::code::{Op, ZERO};

#[derive(Clone)]
pub struct Layout {
    /// Of the element whose subscripts are all zero.
    pub base: Address,
    /// In bytes, for each subscript.
    pub strides: Vec<Operand>,
    /// Whether nothing of its object lies before `base`, so that no lone subscript is negative.
    pub is_at_start: bool,
}

/// A register that holds the address of an element throughout a loop.
#[derive(Clone)]
pub struct Pointer {
    element: (ArrayId, Vec<Affine>),
    pub register: R,
    /// In bytes, for one iteration.
    pub stride: Operand,
}

impl Op {
    pub fn touches(&mut self, access: &Access, nest: &Nest) {
        (self.array, self.note) = (Some(access.array), Some(nest.show_access(access)));
    }
}

impl Emitter<'_> {
    /// For elements of so many bytes, in rows of these lengths.
    pub fn strides(&mut self, rows: &[Affine], bytes: u8) -> Vec<Operand> {
        let mut strides = vec![Operand::Immediate(bytes.into())];
        for length in rows.iter().rev() {
            let length = self.affine(length);
            strides.insert(0, self.code.multiply(length, strides[0]));
        }
        strides
    }

    pub fn address(&mut self, access: &Access) -> Address {
        let Layout { base, strides, .. } = self.frame.arrays[&access.array].clone();
        let (rest, offset) = without_constants(access, &strides);
        let element = rest.indices().map(|indices| (access.array, indices));
        let is_at_element = |pointer: &&Pointer| Some(&pointer.element) == element.as_ref();
        if let Some(pointer) = self.frame.pointers.iter().rfind(is_at_element) {
            return Address { base: pointer.register, offset };
        }
        let mut sum = Operand::Register(base.base);
        for (subscript, stride) in rest.subscripts.iter().zip(strides) {
            let subscript = self.integer(subscript);
            let term = self.code.multiply(subscript, stride);
            sum = self.code.add(sum, term);
        }
        Address { base: self.code.in_register(sum), offset: base.offset + offset }
    }

    /// The bytes that an access moves by as `counter` grows by `step`, if it is affine and that is always the same.
    pub fn stride(&mut self, access: &Access, counter: VarId, step: i64) -> Option<Operand> {
        let slopes: Vec<_> =
            access.indices()?.iter().map(|index| index.slope(counter)).collect::<Option<_>>()?;
        let strides = self.frame.arrays[&access.array].strides.clone();
        Some(slopes.into_iter().zip(strides).fold(ZERO, |sum, (slope, stride)| {
            let term = self.code.multiply(stride, Operand::Immediate(slope * step));
            self.code.add(sum, term)
        }))
    }

    /// Sets up pointers for the accesses that move with a loop, whose counter has its first value. Gives how many there
    /// were before.
    pub fn open_pointers(&mut self, Loop { counter, range, body, .. }: &Loop) -> usize {
        let outer = self.frame.pointers.len();
        let is_known = |access: &&Access| {
            access.subscripts.iter().flat_map(Expr::vars).all(|var| self.frame.vars.contains_key(&var))
        };
        let moving = own_accesses(body).into_iter().filter(|access| access.mentions(*counter));
        for access in moving.filter(is_known).collect_vec() {
            let (rest, _) = without_constants(access, &self.frame.arrays[&access.array].strides);
            let Some(element) = rest.indices().map(|indices| (access.array, indices)) else { continue };
            if self.frame.pointers.iter().any(|pointer| pointer.element == element) {
                continue;
            }
            let Some(stride) = self.stride(access, *counter, range.step) else { continue };
            let register = self.counter(|this| {
                let first = this.address(&rest);
                this.code.sum(first)
            });
            self.code.note(format!("&{}", self.frame.nest.show_access(&rest)));
            self.frame.pointers.push(Pointer { element, register, stride });
        }
        outer
    }

    /// Moves the pointers of the innermost loop on by so many iterations, and gives them up.
    pub fn close_pointers(&mut self, outer: usize, iterations: Operand) {
        let mut amounts = Vec::<[Operand; 2]>::new();
        for Pointer { register, stride, .. } in self.frame.pointers.split_off(outer) {
            let known = amounts.iter().find(|[own, _]| *own == stride).map(|[_, amount]| *amount);
            let amount = known.unwrap_or_else(|| self.code.multiply(iterations, stride));
            amounts.push([stride, amount]);
            self.code.advance(register, amount);
        }
    }
}

/// The access without the constants that an instruction's offset can hold, and that offset.
fn without_constants(access: &Access, strides: &[Operand]) -> (Access, i64) {
    let (mut rest, mut offset) = (access.clone(), 0);
    for (subscript, stride) in rest.subscripts.iter_mut().zip(strides) {
        if let (Some(index), Operand::Immediate(stride)) = (subscript.as_index(), stride) {
            offset += index.constant() * stride;
            *subscript = Expr::index(index.clone() - index.constant());
        }
    }
    (rest, offset)
}

/// The accesses that the loop itself makes, and not one inside it.
fn own_accesses<'a>(block: &'a [Code]) -> Vec<&'a Access> {
    let of_code = |code: &'a Code| match code {
        Code::Assign(assign, _) => assign.accesses().collect(),
        Code::Loop(_) => vec![],
        other => own_accesses(other.body()),
    };
    block.iter().flat_map(of_code).collect()
}
